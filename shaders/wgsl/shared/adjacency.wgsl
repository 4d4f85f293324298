// The edges of the graph whose nodes are the sequences of a cluster. The kernel's `Params` has the view `nodes`.

// The offsets count sequences from the node's own, and a negative one wraps around.
struct Edge {
    source_offset: u32, // The sequence whose values are read.
    weight_offset: u32, // The sequence that has the weights.
    weight_column: u32,
}

// The edges of node n are `edges[edge_offsets[n]..edge_offsets[n + 1]]`.
@group(1) @binding(0) var<storage, read> edge_offsets: array<u32>;
@group(1) @binding(1) var<storage, read> edges: array<Edge>;
@group(1) @binding(2) var<storage, read> nodes: array<f32>;

fn get_node(row: u32) -> u32 {
    return u32(nodes[get_index(uniforms.params.nodes, row, 0u)]);
}
