// A counter-based generator: the MurmurHash3 finaliser. It has no state, and all back ends give the same bits.
fn hash_counter(key: u32, counter: u32) -> u32 {
    var x = counter * 0x9e3779b9u + key;
    x = (x ^ (x >> 16u)) * 0x85ebca6bu;
    x = (x ^ (x >> 13u)) * 0xc2b2ae35u;
    return x ^ (x >> 16u);
}

// Samples uniformly from the open interval (0, 1).
fn sample_uniform(key: u32, counter: u32) -> f32 {
    return (f32(hash_counter(key, counter) >> 9u) + 0.5) / 8388608.0;
}
