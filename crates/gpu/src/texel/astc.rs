//! ASTC's LDR profile. The crate decodes valid blocks; this finds the texels that get the error colour.
//!
//! The fields and the illegal encodings are those of the ASTC chapter of the Khronos Data Format Specification.

use texture2ddecoder::decode_astc_block;

/// The error colour.
const MAGENTA: u32 = 0xffff_00ff;
/// Of the largest block, 12 by 12.
const MAX_TEXELS: usize = 144;
/// The low nine bits of a block that has one colour.
const VOID_EXTENT: u32 = 0x1fc;
const MAX_WEIGHTS: u32 = 64;
const MAX_ENDPOINT_VALUES: u32 = 18;
/// The colour endpoint modes that are HDR, a bit for each.
const HDR_MODES: u32 = 0b1100_1000_1000_1100;
/// For each range of weights: its plain bits, and its share of a trit or a quint in fifteenths of a bit.
const WEIGHT_BITS: [(u32, u32); 12] =
    [(1, 0), (0, 24), (2, 0), (0, 35), (1, 24), (3, 0), (1, 35), (2, 24), (4, 0), (2, 35), (3, 24), (5, 0)];

/// One block.
struct Bits(u128);

struct Weights {
    grid: [u32; 2],
    /// An index of [`WEIGHT_BITS`].
    range: u32,
    planes: u32,
}

impl Weights {
    /// The bits that they take at the top of a block, or nothing if a block of this size cannot have them.
    fn checked_bits(&self, [width, height]: [u32; 2]) -> Option<u32> {
        let count = self.grid[0] * self.grid[1] * self.planes;
        let (plain, fifteenths) = WEIGHT_BITS[self.range as usize];
        let bits = count * plain + (count * fifteenths).div_ceil(15);
        let fits = self.grid[0] <= width && self.grid[1] <= height && count <= MAX_WEIGHTS;
        (fits && (24..=96).contains(&bits)).then_some(bits)
    }
}

impl Bits {
    fn field(&self, low: u32, width: u32) -> u32 {
        (self.0 >> low) as u32 & ((1 << width) - 1)
    }

    fn partitions(&self) -> u32 {
        self.field(11, 2) + 1
    }

    fn is_void_extent_valid(&self) -> bool {
        let [min_s, max_s, min_t, max_t] = [12, 25, 38, 51].map(|low| self.field(low, 13));
        let has_no_extent = min_s & max_s & min_t & max_t == 0x1fff;
        let is_hdr = self.field(9, 1) != 0;
        !is_hdr && (has_no_extent || (min_s < max_s && min_t < max_t))
    }

    /// Nothing if the block mode is reserved.
    fn weights(&self) -> Option<Weights> {
        // The specification's names for the fields that give the size of the grid.
        let a = self.field(5, 2);
        let b = self.field(7, 2);
        // The table of block modes has two halves, which keep the range in different places.
        let in_first_half = self.field(0, 2) != 0;
        let high_range_bits = if in_first_half { self.field(0, 2) } else { self.field(2, 2) };
        let range = (high_range_bits << 1 | self.field(4, 1)).checked_sub(2)?;
        let grid = match (in_first_half, self.field(2, 2), b) {
            (true, 0, _) => [b + 4, a + 2],
            (true, 1, _) => [b + 8, a + 2],
            (true, 2, _) => [a + 2, b + 8],
            (true, _, 0 | 1) => [a + 2, b + 6],
            (true, ..) => [b, a + 2],
            (false, _, 0) => [12, a + 2],
            (false, _, 1) => [a + 2, 12],
            (false, _, 2) => return Some(Weights { grid: [a + 6, self.field(9, 2) + 6], range, planes: 1 }),
            (false, ..) => *[[6, 10], [10, 6]].get(a as usize)?,
        };
        let high_precision = self.field(9, 1);
        let dual_plane = self.field(10, 1);
        Some(Weights { grid, range: range + 6 * high_precision, planes: 1 + dual_plane })
    }
}

/// The partitions with HDR colours, a bit for each, or nothing if the block is invalid.
fn hdr_partitions(bits: &Bits, size: [u32; 2]) -> Option<u32> {
    if bits.field(0, 9) == VOID_EXTENT {
        return bits.is_void_extent_valid().then_some(0);
    }
    let weights = bits.weights()?;
    let weight_bits = weights.checked_bits(size)?;
    let partitions = bits.partitions();
    if partitions == 4 && weights.planes == 2 {
        return None;
    }

    // With class 0, all partitions have one endpoint mode. Otherwise the rest of the selectors lies below the weights.
    let class = if partitions == 1 { 0 } else { bits.field(23, 2) };
    let more_bits = if class == 0 { 0 } else { 3 * partitions - 4 };
    let selectors = bits.field(25, 4) | bits.field(128 - weight_bits - more_bits, more_bits) << 4;
    let endpoint_mode = |partition: u32| match class {
        0 if partitions == 1 => bits.field(13, 4),
        0 => bits.field(25, 4),
        _ => {
            let own_class = class - 1 + (selectors >> partition & 1);
            let within_class = selectors >> (partitions + 2 * partition) & 3;
            own_class << 2 | within_class
        }
    };

    let mut endpoint_values = 0;
    let mut hdr = 0;
    for partition in 0..partitions {
        let mode = endpoint_mode(partition);
        endpoint_values += 2 * (mode / 4 + 1);
        hdr |= (HDR_MODES >> mode & 1) << partition;
    }
    let header_bits = if partitions == 1 { 17 } else { 29 };
    let plane_selector_bits = 2 * (weights.planes - 1);
    // The coarsest endpoints have a trit and a bit each.
    let least_endpoint_bits = (13 * endpoint_values).div_ceil(5);
    let needed = header_bits + more_bits + plane_selector_bits + weight_bits + least_endpoint_bits;
    (endpoint_values <= MAX_ENDPOINT_VALUES && needed <= 128).then_some(hdr)
}

fn decode_valid(block: u128, [width, height]: [u32; 2]) -> [u32; MAX_TEXELS] {
    let mut texels = [0; MAX_TEXELS];
    decode_astc_block(&block.to_le_bytes(), width as usize, height as usize, &mut texels);
    texels
}

/// The partition of each texel. The crate does not tell, so it is given a block with the same partitions, in which
/// each one's grey is its number.
fn texel_partitions(block: u128, size: [u32; 2]) -> [u32; MAX_TEXELS] {
    const GRID_OF_4_BY_4: u128 = 0x42;
    const PARTITION_COUNT_AND_SEED: u128 = 0xfff << 11;
    const NUMBERS_AS_GREYS: u128 = 0x0003_0002_0001_0000 << 29;
    let numbered = GRID_OF_4_BY_4 | block & PARTITION_COUNT_AND_SEED | NUMBERS_AS_GREYS;
    decode_valid(numbered, size).map(|grey| grey & 3)
}

/// Each texel as the bytes blue, green, red and alpha, along the rows.
pub fn decode(block: u128, size: [u32; 2]) -> [u32; MAX_TEXELS] {
    let bits = Bits(block);
    let has_ldr_partition = |hdr: &u32| hdr.count_ones() < bits.partitions();
    let Some(hdr) = hdr_partitions(&bits, size).filter(has_ldr_partition) else {
        return [MAGENTA; MAX_TEXELS];
    };
    let mut texels = decode_valid(block, size);
    if hdr != 0 {
        for (texel, partition) in texels.iter_mut().zip(texel_partitions(block, size)) {
            if hdr >> partition & 1 != 0 {
                *texel = MAGENTA;
            }
        }
    }
    texels
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A 4 by 4 grid of weights, which are all 0, and two partitions.
    const TWO_PARTITIONS: u128 = 0x42 | 1 << 11 | 5 << 13;

    #[test]
    fn invalid_blocks_are_magenta() {
        let reserved_mode = 0;
        let hdr_void_extent = !0 << 10 | 0x3fc;
        let grid_of_12_by_2 = 0x00c;
        for block in [reserved_mode, hdr_void_extent, grid_of_12_by_2] {
            assert_eq!(decode(block, [6, 6])[..36], [MAGENTA; 36]);
        }
        assert_eq!(decode(grid_of_12_by_2, [12, 12])[0], 0xff00_0000);
    }

    #[test]
    fn only_the_texels_of_an_hdr_partition_are_magenta() {
        // The first partition is black, and the second is white.
        let plain = decode(TWO_PARTITIONS | 0xffff << 45, [8, 8]);
        assert!(plain[..64].contains(&0xff00_0000) && plain[..64].contains(&u32::MAX));
        // The second has mode 2, whose selector lies below the weights.
        let mixed = decode(TWO_PARTITIONS | 1 << 23 | 1 << 95, [8, 8]);
        assert_eq!(mixed[..64], plain.map(|texel| if texel == u32::MAX { MAGENTA } else { texel })[..64]);
    }
}
