//! The Python literals that an npy header is made of. The crates for them do not limit their recursion.

const MOST_DEPTH: usize = 64;

#[derive(Debug, PartialEq)]
pub enum Literal<'a> {
    /// With its escapes as they are written.
    Text(&'a [u8]),
    Number(u64),
    /// Such as `True`.
    Word,
    Tuple(Vec<Self>),
    List(Vec<Self>),
    /// Keys and values take turns.
    Dictionary(Vec<Self>),
}

pub fn parse(mut text: &[u8]) -> Option<Literal<'_>> {
    literal(&mut text, MOST_DEPTH).filter(|_| text.trim_ascii().is_empty())
}

fn literal<'a>(rest: &mut &'a [u8], depth: usize) -> Option<Literal<'a>> {
    *rest = rest.trim_ascii_start();
    match **rest {
        [b'(', ..] => items(rest, b')', depth).map(Literal::Tuple),
        [b'[', ..] => items(rest, b']', depth).map(Literal::List),
        [b'{', ..] => items(rest, b'}', depth).map(Literal::Dictionary),
        [b'\'' | b'"', ..] => text(rest),
        [b'u' | b'b', b'\'' | b'"', ..] => rest.split_off_first().and_then(|_| text(rest)),
        _ => {
            let word = rest.split_off(..rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count())?;
            match str::from_utf8(word).ok()? {
                "True" | "False" | "None" => Some(Literal::Word),
                // Python 2 wrote an L after a long number.
                digits => digits.trim_end_matches('L').parse().ok().map(Literal::Number),
            }
        }
    }
}

fn text<'a>(rest: &mut &'a [u8]) -> Option<Literal<'a>> {
    let (quote, mut length) = (rest.split_off_first()?, 0);
    while rest.get(length)? != quote {
        length += if rest[length] == b'\\' { 2 } else { 1 };
    }
    Some(Literal::Text(&rest.split_off(..=length)?[..length]))
}

fn items<'a>(rest: &mut &'a [u8], closer: u8, depth: usize) -> Option<Vec<Literal<'a>>> {
    let (depth, mut items) = (depth.checked_sub(1)?, Vec::new());
    rest.split_off_first();
    loop {
        *rest = rest.trim_ascii_start();
        if rest.first() != Some(&closer) {
            items.push(literal(rest, depth)?);
            *rest = rest.trim_ascii_start();
        }
        let separator = if closer == b'}' && items.len() % 2 == 1 { b':' } else { b',' };
        match *rest.split_off_first()? {
            byte if byte == closer && separator == b',' => return Some(items),
            byte if byte == separator => {}
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Literal::*;
    use super::*;

    #[test]
    fn it_reads_what_python_writes_and_refuses_the_rest() {
        let parsed = parse(br#"{'a\'': [(3L,), ()], u"b": True, } "#);
        let list = List(vec![Tuple(vec![Number(3)]), Tuple(vec![])]);
        assert_eq!(parsed, Some(Dictionary(vec![Text(br"a\'"), list, Text(b"b"), Word])));
        for bad in ["", "(1", "(1 2)", "{'a'}", "{'a':}", "'a\\", "(,)", "1 1", "-1", &"(".repeat(100_000)] {
            assert_eq!(parse(bad.as_bytes()), None);
        }
    }
}
