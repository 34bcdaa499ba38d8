//! ASTC's LDR profile. The crate decodes valid blocks; this finds the texels that get the error colour.

use texture2ddecoder::decode_astc_block;

const MAGENTA: u32 = 0xffff_00ff;
/// The colour endpoint modes that are HDR, a bit for each.
const HDR_MODES: u32 = 0b1100_1000_1000_1100;
/// For each range of weights: its plain bits, and its share of a trit or a quint in fifteenths of a bit.
const WEIGHT_BITS: [(u32, u32); 12] =
    [(1, 0), (0, 24), (2, 0), (0, 35), (1, 24), (3, 0), (1, 35), (2, 24), (4, 0), (2, 35), (3, 24), (5, 0)];

struct Bits(u128);

struct Weights {
    grid: [u32; 2],
    range: u32,
    planes: u32,
}

impl Bits {
    fn field(&self, low: u32, width: u32) -> u32 {
        (self.0 >> low) as u32 & ((1 << width) - 1)
    }

    fn is_void_extent_valid(&self) -> bool {
        let [min_s, max_s, min_t, max_t] = [12, 25, 38, 51].map(|low| self.field(low, 13));
        let has_no_extent = min_s & max_s & min_t & max_t == 0x1fff;
        self.field(9, 1) == 0 && (has_no_extent || (min_s < max_s && min_t < max_t))
    }

    /// Nothing if the block mode is reserved.
    fn weights(&self) -> Option<Weights> {
        let (a, b, is_narrow) = (self.field(5, 2), self.field(7, 2), self.field(0, 2) != 0);
        let range = (self.field(if is_narrow { 0 } else { 2 }, 2) << 1 | self.field(4, 1)).checked_sub(2)?;
        let grid = match (is_narrow, self.field(2, 2), b) {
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
        Some(Weights { grid, range: range + 6 * self.field(9, 1), planes: 1 + self.field(10, 1) })
    }
}

/// The partitions with HDR colours, a bit for each, or nothing if the block is invalid.
fn hdr_partitions(bits: &Bits, [width, height]: [u32; 2]) -> Option<u32> {
    if bits.field(0, 9) == 0x1fc {
        return bits.is_void_extent_valid().then_some(0);
    }
    let Weights { grid, range, planes } = bits.weights()?;
    let (count, (plain, shared), partitions) =
        (grid[0] * grid[1] * planes, WEIGHT_BITS[range as usize], bits.field(11, 2) + 1);
    let weight_bits = count * plain + (count * shared).div_ceil(15);
    if grid[0] > width
        || grid[1] > height
        || count > 64
        || !(24..=96).contains(&weight_bits)
        || partitions * planes == 8
    {
        return None;
    }

    // Where partitions differ in their modes, the rest of the selectors lies below the weights.
    let class = if partitions == 1 { 0 } else { bits.field(23, 2) };
    let more_bits = if class == 0 { 0 } else { 3 * partitions - 4 };
    let selectors = bits.field(25, 4) | bits.field(128 - weight_bits - more_bits, more_bits) << 4;
    let modes = (0..partitions).map(|partition| match class {
        0 => bits.field(if partitions == 1 { 13 } else { 25 }, 4),
        _ => (class - 1 + (selectors >> partition & 1)) << 2 | selectors >> (partitions + 2 * partition) & 3,
    });
    let values: u32 = modes.clone().map(|mode| 2 * (mode / 4 + 1)).sum();
    let other_bits = if partitions == 1 { 17 } else { 29 } + more_bits + 2 * (planes - 1) + weight_bits;
    let hdr = modes.zip(0..).map(|(mode, partition)| (HDR_MODES >> mode & 1) << partition).sum();
    (values <= 18 && other_bits + (13 * values).div_ceil(5) <= 128).then_some(hdr)
}

/// Each texel as the bytes blue, green, red and alpha, along the rows.
pub fn decode(block: u128, size: [u32; 2]) -> [u32; 144] {
    let decode = |block: u128| {
        let mut texels = [0; 144];
        decode_astc_block(&block.to_le_bytes(), size[0] as usize, size[1] as usize, &mut texels);
        texels
    };
    let bits = Bits(block);
    let Some(hdr) = hdr_partitions(&bits, size).filter(|hdr| hdr.count_ones() <= bits.field(11, 2)) else {
        return [MAGENTA; 144];
    };
    let mut texels = decode(block);
    if hdr != 0 {
        // A block with the same partitions, in which each one's grey is its number.
        let numbers = decode(0x42 | block & 0xfff << 11 | 0x0003_0002_0001_0000 << 29);
        for (texel, _) in texels.iter_mut().zip(numbers).filter(|(_, number)| hdr >> (number & 3) & 1 != 0) {
            *texel = MAGENTA;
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
        let (reserved_mode, hdr_void_extent, grid_of_12_by_2) = (0, !0 << 10 | 0x3fc, 0x00c);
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
