//! How much detail a page may hold.

#[derive(Clone, Copy)]
pub struct Room {
    /// Of each table; also the checkpoints and the restarts that are drawn.
    pub rows: usize,
    /// Images with a bar and a row.
    pub images: usize,
    /// Images whose requests are charted too.
    pub charted_images: usize,
    pub charted_files: usize,
    /// Single requests, of all images together. The files get a quarter as many.
    pub points: usize,
}

impl Room {
    pub const FULL: Self = Self { rows: 500, images: 8000, charted_images: 4000, charted_files: 40, points: 20_000 };

    pub fn smaller(self) -> Option<Self> {
        let less = |count: usize| (count * 3 / 4).max(1);
        (self.rows > 1).then(|| Self {
            rows: less(self.rows),
            images: less(self.images),
            charted_images: less(self.charted_images),
            charted_files: less(self.charted_files),
            points: less(self.points),
        })
    }

    /// The newest of `items` that a table has room for.
    pub fn newest<T>(self, items: &[T]) -> &[T] {
        &items[items.len().saturating_sub(self.rows)..]
    }
}

/// Grants the `wishes` in their order while `total` lasts. None gets over half, and each gets at least one.
pub fn share_out(total: usize, wishes: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut left = total;
    let grant = |wish: usize| {
        let granted = wish.min(left.min(total / 2).max(1));
        left = left.saturating_sub(granted);
        granted
    };
    wishes.map(grant).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_wishes_come_first_and_nobody_goes_empty() {
        assert_eq!(share_out(10, [8, 3, 0, 4, 4].into_iter()), [5, 3, 0, 2, 1]);
    }
}
