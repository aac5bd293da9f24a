//! Splits PTX into words and punctuation.

/// The tokens of some PTX, without white space, comments and strings.
///
/// A word is a name, a number or a directive with its dot, so `.param.u64` is two words. Any other
/// byte is a token by itself.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    rest: &'a [u8],
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { rest: text }
    }

    /// The text after the last token that was taken.
    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Takes the next token if it is `expected`.
    #[inline]
    pub(super) fn accept(&mut self, expected: &[u8]) -> bool {
        self.skip_blanks();
        let found = self.rest.starts_with(expected) && token_length(self.rest) == expected.len();
        if found {
            self.rest = &self.rest[expected.len()..];
        }
        found
    }

    /// Takes the next token if it is an integer that fits 32 bits. PTX writes those as C does.
    pub(super) fn number(&mut self) -> Option<u32> {
        let mut after = self.clone();
        let word = after.next()?;
        let (digits, radix) = match word.strip_suffix(b"U").unwrap_or(word) {
            [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
            [b'0', b'b' | b'B', digits @ ..] => (digits, 2),
            digits @ [b'0', ..] => (digits, 8),
            digits => (digits, 10),
        };
        let number = u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?;
        *self = after;
        Some(number)
    }

    #[inline]
    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_ascii_start();
            match remark_length(self.rest) {
                0 => return,
                length => self.rest = &self.rest[length..],
            }
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        self.skip_blanks();
        let (token, rest) = self.rest.split_at(token_length(self.rest));
        self.rest = rest;
        (!token.is_empty()).then_some(token)
    }
}

/// Whether `byte` can stand in a name after its first character.
pub(super) fn continues_word(byte: u8) -> bool {
    // Parameter names repeat their kernel's long symbol, so this is the scanner's hottest test.
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

fn token_length(text: &[u8]) -> usize {
    match text {
        [] => 0,
        [first, rest @ ..] if continues_word(*first) || matches!(first, b'.' | b'%') => {
            1 + rest.iter().position(|&byte| !continues_word(byte)).unwrap_or(rest.len())
        }
        _ => 1,
    }
}

/// The length of the comment, string or `#line` marker that `text` starts with, or 0.
///
/// As in NVIDIA's compiler, only a line feed ends a line, and strings have no escapes.
#[inline]
pub(super) fn remark_length(text: &[u8]) -> usize {
    let length = match text {
        [b'/', b'/', ..] | [b'#', ..] => text.iter().position(|&byte| byte == b'\n'),
        [b'/', b'*', rest @ ..] => rest.windows(2).position(|pair| pair == b"*/").map(|at| at + 4),
        [b'"', rest @ ..] => rest.iter().position(|&byte| byte == b'"').map(|at| at + 2),
        _ => Some(0),
    };
    length.unwrap_or(text.len())
}
