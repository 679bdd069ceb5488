//! Walks through the instructions of a Python pickle, and runs none of them.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::input::{Fault, Input, damaged};

/// Longer texts, and those that are stored for later past this many, come as [`Token::Other`].
const LONGEST_TEXT: u64 = 255;
const MOST_STORED_TEXTS: usize = 1 << 18;
const WINDOW: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Text(Rc<[u8]>),
    Number(u64),
    /// It makes the tuple before it a reference to something outside the pickle.
    PersistentId,
    Other,
}

/// Shows `visit` the latest few tokens, after each one. Returns the pickle's length.
pub fn scan(input: Input, visit: impl FnMut(&[Token; WINDOW])) -> Result<u64, Fault> {
    match walk(input, visit) {
        Ok(Some(length)) => Ok(length),
        Ok(None) => damaged("has a damaged pickle"),
        Err(_) => damaged("is cut inside its pickle"),
    }
}

fn walk(input: Input, mut visit: impl FnMut(&[Token; WINDOW])) -> std::io::Result<Option<u64>> {
    let mut fields = input.fields();
    let mut latest = [const { Token::Other }; WINDOW];
    let (mut memo, mut memoized) = (FxHashMap::default(), 0);
    loop {
        let code = fields.little_endian(1)? as u8;
        let Some(size) = argument_size(code) else { return Ok(None) };
        let argument = fields.little_endian(size)?;
        let token = match code {
            b'.' => return Ok(Some(input.length - fields.left())),
            // FRAME
            0x95 => continue,
            // BINPUT, LONG_BINPUT and MEMOIZE
            b'q' | b'r' | 0x94 => {
                if let [.., text @ Token::Text(_)] = &latest
                    && memo.len() < MOST_STORED_TEXTS
                {
                    memo.insert(if code == 0x94 { memoized } else { argument }, text.clone());
                }
                memoized += 1;
                continue;
            }
            // BINGET and LONG_BINGET
            b'h' | b'j' => memo.get(&argument).cloned().unwrap_or(Token::Other),
            // BININT1, BININT2, BININT and LONG1
            b'K' | b'M' | b'J' => Token::Number(argument),
            0x8a if argument <= 8 => Token::Number(fields.little_endian(argument as usize)?),
            // BINUNICODE and SHORT_BINUNICODE
            b'X' | 0x8c if argument <= LONGEST_TEXT => Token::Text(fields.bytes(argument as usize)?.into()),
            // The other strings, bytes and long numbers, each after its length.
            b'X' | b'T' | b'U' | b'B' | b'C' | 0x8a..=0x8e | 0x96 => fields.skip(argument).map(|()| Token::Other)?,
            // GLOBAL and INST take two lines, and the instructions of protocol 0 one.
            b'c' | b'i' => fields.skip_line().and_then(|()| fields.skip_line()).map(|()| Token::Other)?,
            b'F' | b'I' | b'L' | b'P' | b'S' | b'V' | b'g' | b'p' => fields.skip_line().map(|()| Token::Other)?,
            b'Q' => Token::PersistentId,
            _ => Token::Other,
        };
        latest.rotate_left(1);
        latest[WINDOW - 1] = token;
        visit(&latest);
    }
}

/// The bytes of the number that follows an instruction. `None` if no protocol up to 5 has that instruction.
fn argument_size(code: u8) -> Option<usize> {
    Some(match code {
        b'K' | b'U' | b'C' | b'h' | b'q' | 0x80 | 0x82 | 0x8a | 0x8c => 1,
        b'M' | 0x83 => 2,
        b'J' | b'T' | b'X' | b'B' | b'j' | b'r' | 0x84 | 0x8b => 4,
        b'G' | 0x8d | 0x8e | 0x95 | 0x96 => 8,
        0x81..=0x98 => 0,
        _ => return b"().012FILNPQRSV]abcdegilopstu}".contains(&code).then_some(0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(bytes: &[u8]) -> Result<Vec<Token>, Fault> {
        let mut tokens = Vec::new();
        let scanned = Input::with(&bytes, bytes.len() as u64, |it| scan(it, |[.., last]| tokens.push(last.clone())));
        scanned.unwrap().map(|_| tokens)
    }

    #[test]
    fn stored_texts_come_back_and_a_stop_within_data_ends_nothing() {
        let bytes = b"]\x94\x8c\x01a\x94C\x01.h\x01\x8a\x05\0\0\0\0\x01cos\npath\nQ.";
        let (a, other) = (Token::Text(b"a"[..].into()), || Token::Other);
        let expected = vec![other(), a.clone(), other(), a, Token::Number(1 << 32), other(), Token::PersistentId];
        assert_eq!(tokens(bytes), Ok(expected));
        (0..bytes.len()).for_each(|length| assert_eq!(tokens(&bytes[..length]), damaged("is cut inside its pickle")));
        assert_eq!(tokens(b"]\0."), damaged("has a damaged pickle"));
    }
}
