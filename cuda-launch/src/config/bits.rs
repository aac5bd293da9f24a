//! Several small numbers in one word. Caches and recordings compare whole words, which is quick.

/// The widths in bits of a word's fields, from the lowest bits up. They add up to at most 64.
#[derive(Clone, Copy)]
pub(crate) struct Fields<const N: usize>(pub(crate) [u32; N]);

/// Two numbers of 32 bits.
pub(crate) const HALVES: Fields<2> = Fields([32, 32]);

impl<const N: usize> Fields<N> {
    /// Each value must fit its field.
    #[inline(always)]
    pub(crate) fn encode(self, values: [u32; N]) -> u64 {
        let (mut word, mut shift) = (0, 0);
        for (value, width) in values.into_iter().zip(self.0) {
            debug_assert!(u64::from(value) >> width == 0);
            word |= u64::from(value) << shift;
            shift += width;
        }
        word
    }

    /// `None` if a value is too large for its field.
    #[inline(always)]
    pub(crate) fn try_encode(self, values: [u32; N]) -> Option<u64> {
        let mut excess = 0;
        for (value, width) in values.into_iter().zip(self.0) {
            excess |= u64::from(value) >> width;
        }
        (excess == 0).then(|| self.encode(values))
    }

    #[inline(always)]
    pub(crate) fn decode(self, mut word: u64) -> [u32; N] {
        let mut values = [0; N];
        for (value, width) in values.iter_mut().zip(self.0) {
            *value = (word & ((1 << width) - 1)) as u32;
            word >>= width;
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::Fields;

    #[test]
    fn values_that_fit_come_back_and_others_are_refused() {
        let fields = Fields([1, 32, 7, 24]);
        for values in [[1, 0, 127, 0], [0, u32::MAX, 0, (1 << 24) - 1], [1, 2, 3, 4]] {
            assert_eq!(fields.try_encode(values).map(|word| fields.decode(word)), Some(values));
        }
        assert_eq!([[2, 0, 0, 0], [0, 0, 128, 0]].map(|big| fields.try_encode(big)), [None; 2]);
    }
}
