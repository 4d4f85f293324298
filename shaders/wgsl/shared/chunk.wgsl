// Bind group 0, which all kernels share. A batch is the rows of its sequences, concatenated without padding.
// Each kernel declares its own `Params`.

// A boolean in a buffer, where WGSL does not allow `bool`.
alias Flag = u32;

// The number of columns in a vec4f. Each group of columns is padded to a multiple of it.
const VECTOR_WIDTH = 4u;
// The workgroup size of the kernels that call `get_element_index`.
const ELEMENT_WORKGROUP_SIZE = 256u;
// The `scan_position` of a kernel that runs outside a scan, on all rows.
const NO_SCAN_POSITION = 0xffffffffu;

// The chunk of the batch that is in the buffers.
struct Chunk {
    row_count: u32,
    sequence_count: u32,
    first_sequence: u32, // The chunk's first index in `sequence_table`.
    first_row: u32,      // The number of the batch's rows in earlier chunks.
    // Inside a scan, the kernel processes only this row of each sequence. The size aligns `Uniforms.params`.
    @size(16) scan_position: u32,
}

struct Sequence {
    start: u32,        // The first row in the chunk.
    length: u32,
    source_start: u32, // The first row in the resident inputs.
}

// Columns of a row-major buffer: `width` values from `offset`, and a further group every `pitch` values.
// An absent optional tensor has width 0.
struct View {
    offset: u32,
    stride: u32,
    width: u32,
    pitch: u32,
}

struct Uniforms {
    chunk: Chunk,
    params: Params,
}

@group(0) @binding(0) var<uniform> uniforms: Uniforms;
@group(0) @binding(1) var<storage, read> sequence_table: array<Sequence>;

fn is_set(flag: Flag) -> bool {
    return flag != 0u;
}

fn is_present(view: View) -> bool {
    return view.width > 0u;
}

fn get_index(view: View, row: u32, column: u32) -> u32 {
    return row * view.stride + view.offset + column;
}

fn get_sequence(index: u32) -> Sequence {
    return sequence_table[uniforms.chunk.first_sequence + index];
}

// Returns whether `index` selects a row to process. It is a row index or, inside a scan, a sequence index.
fn has_active_row(index: u32) -> bool {
    let chunk = uniforms.chunk;
    if chunk.scan_position == NO_SCAN_POSITION { return index < chunk.row_count; }
    return index < chunk.sequence_count && chunk.scan_position < get_sequence(index).length;
}

// Returns the row that `index` selects or, if it selects none, another row that is safe to read.
fn get_active_row(index: u32) -> u32 {
    let chunk = uniforms.chunk;
    if chunk.scan_position == NO_SCAN_POSITION { return min(index, chunk.row_count - 1u); }
    let sequence = get_sequence(min(index, chunk.sequence_count - 1u));
    return sequence.start + min(chunk.scan_position, sequence.length - 1u);
}

// Finds the sequence that contains `row` by binary search.
fn find_sequence(row: u32) -> Sequence {
    var low = 0u;
    var high = uniforms.chunk.sequence_count;
    while high - low > 1u {
        let middle = (low + high) / 2u;
        if get_sequence(middle).start <= row { low = middle; } else { high = middle; }
    }
    return get_sequence(low);
}

// Flattens a grid that uses two axes to stay within the limit of 65,535 workgroups per axis.
fn get_element_index(id: vec3u, grid: vec3u) -> u32 {
    return id.y * grid.x * ELEMENT_WORKGROUP_SIZE + id.x;
}
