//! Makes a prefix code for symbols of known frequencies.

const MOST_BITS: usize = 15;

pub struct Code<const N: usize> {
    /// 0 for a symbol that has no word.
    pub lengths: [u8; N],
    /// With the first bit lowest.
    pub words: [u16; N],
}

impl<const N: usize> Code<N> {
    /// No word is longer than `limit`. The counts must be less than 2^23, and `N` at most 512.
    pub fn new(counts: &[u32; N], limit: usize) -> Self {
        let mut ranked = Vec::with_capacity(N);
        ranked.extend((0..N).filter(|&symbol| counts[symbol] > 0).map(|symbol| counts[symbol] << 9 | symbol as u32));
        // Decoders refuse a code with room to spare, and a full one has at least two words.
        let missing = 2usize.saturating_sub(ranked.len());
        ranked.extend((0..N as u32).filter(|&symbol| counts[symbol as usize] == 0).take(missing));
        ranked.sort_unstable();

        let of_length = words_of_each_length::<N>(&ranked, limit);
        let mut lengths = [0; N];
        let mut rarest_first = ranked.iter();
        for length in (1..=limit).rev() {
            rarest_first
                .by_ref()
                .take(of_length[length])
                .for_each(|entry| lengths[*entry as usize % 512] = length as u8);
        }

        // The words follow from the lengths (RFC 1951, 3.2.2).
        let mut next = [0u32; MOST_BITS + 1];
        for length in 1..limit {
            next[length + 1] = (next[length] + of_length[length] as u32) << 1;
        }
        let words = lengths.map(|length| {
            let word = next[usize::from(length)];
            next[usize::from(length)] += 1;
            (word.reverse_bits().unbounded_shr(32 - u32::from(length))) as u16
        });
        Self { lengths, words }
    }

    /// The bits that symbols of these frequencies take.
    pub fn cost(&self, counts: &[u32; N]) -> usize {
        counts.iter().zip(self.lengths).map(|(&count, length)| count as usize * usize::from(length)).sum()
    }
}

fn words_of_each_length<const N: usize>(ranked: &[u32], limit: usize) -> [usize; MOST_BITS + 1] {
    // Inner nodes are made in order of weight, so the two lightest are always at the front of them or of the leaves.
    let (mut weights, mut parent_of_node, mut parent_of_leaf) = ([u32::MAX; N], [0; N], [0; N]);
    let (mut leaf, mut node, root) = (0, 0, ranked.len() - 2);
    for parent in 0..=root {
        let mut weight = 0;
        for _ in 0..2 {
            if let Some(count) = ranked.get(leaf).map(|entry| entry >> 9).filter(|&count| count <= weights[node]) {
                (parent_of_leaf[leaf], weight, leaf) = (parent, weight + count, leaf + 1);
            } else {
                (parent_of_node[node], weight, node) = (parent, weight + weights[node], node + 1);
            }
        }
        weights[parent] = weight;
    }
    let mut depths = [0; N];
    for node in (0..root).rev() {
        depths[node] = depths[parent_of_node[node]] + 1;
    }
    let mut of_length = [0; MOST_BITS + 1];
    parent_of_leaf[..ranked.len()].iter().for_each(|&parent| of_length[limit.min(depths[parent] + 1)] += 1);

    // The words that were cut to the limit overfill the code. Each round moves one of them beside a shorter word.
    let filled: usize = (1..=limit).map(|length| of_length[length] << (limit - length)).sum();
    for _ in 1 << limit..filled {
        let shorter = (1..limit).rfind(|&length| of_length[length] > 0).expect("the limit has room for every symbol");
        of_length[limit] -= 1;
        of_length[shorter] -= 1;
        of_length[shorter + 1] += 2;
    }
    of_length
}
