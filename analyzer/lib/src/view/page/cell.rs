//! A cell of a table: its text, and the figure behind it by which the HTML page sorts.

use crate::text;

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    /// `None` for words, and for a figure that is unknown.
    pub value: Option<f64>,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, value: None }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

/// Each takes a figure or an `Option` of one, and shows a dash where it is unknown.
impl Cell {
    pub fn figure(value: impl Into<Option<f64>>, show: impl FnOnce(f64) -> String) -> Self {
        let value = value.into();
        Self { text: text::known(value, show), value }
    }

    fn whole(value: Option<u64>, show: impl FnOnce(u64) -> String) -> Self {
        Self { text: text::known(value, show), value: value.map(|value| value as f64) }
    }

    pub fn bytes(bytes: impl Into<Option<u64>>) -> Self {
        Self::whole(bytes.into(), text::bytes)
    }

    pub fn count(count: impl Into<Option<u64>>) -> Self {
        Self::whole(count.into(), text::count)
    }

    /// A number that names something, as a pid does, and so has no commas.
    pub fn number(number: impl Into<Option<u32>>) -> Self {
        Self::whole(number.into().map(u64::from), |number| number.to_string())
    }

    pub fn time(seconds: impl Into<Option<f64>>) -> Self {
        Self::figure(seconds, text::seconds)
    }

    pub fn moment(seconds: impl Into<Option<f64>>) -> Self {
        Self::figure(seconds, text::moment)
    }

    /// The cell, or an empty one where it does not apply.
    pub fn only_if(self, applies: bool) -> Self {
        if applies { self } else { Self::default() }
    }
}
