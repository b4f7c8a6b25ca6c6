//! A decimal number of any size, as its digits.

/// Exponents are held to this, which is far past what any type has.
const MAX_EXPONENT: i64 = 1 << 32;

/// A finite number, exactly: `0.DIGITS` times ten to the [`exponent`](Self::exponent).
#[derive(Clone, Copy)]
pub struct Number<'a> {
    /// Whether it has a minus sign.
    pub is_negative: bool,
    /// How many digits come before the point. It is negative if zeros follow the point.
    pub exponent: i64,
    /// Whether it is written with neither a point nor an exponent.
    pub is_plain_integer: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
}

#[inline(always)]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

#[inline(always)]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

impl<'a> Number<'a> {
    /// Reads a number as JSON or people write it, `+1`, `007` and `.5` included.
    #[inline]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (is_negative, rest) = split_sign(text);
        let (mut whole, rest) = split_digits(rest);
        let is_plain_integer = rest.is_empty();
        let (mut fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let mut exponent = match rest {
            [] => 0,
            [b'e' | b'E', power @ ..] => Self::power(power)?,
            _ => return None,
        };
        while let [b'0', rest @ ..] = whole {
            whole = rest;
        }
        exponent += whole.len() as i64;
        while let ([], [b'0', rest @ ..]) = (whole, fraction) {
            fraction = rest;
            exponent -= 1;
        }
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        while let ([rest @ .., b'0'], []) = (whole, fraction) {
            whole = rest;
        }
        if whole.is_empty() && fraction.is_empty() {
            exponent = 0;
        }
        Some(Self { is_negative, exponent, is_plain_integer, whole, fraction })
    }

    fn power(text: &[u8]) -> Option<i64> {
        let (is_negative, rest) = split_sign(text);
        let (digits @ [_, ..], []) = split_digits(rest) else { return None };
        let size =
            digits.iter().fold(0, |size, digit| (size * 10 + i64::from(digit - b'0')).min(MAX_EXPONENT));
        Some(if is_negative { -size } else { size })
    }

    /// The digits, each from 0 to 9, with no zero at either end. Zero itself has none.
    #[inline]
    pub fn digits(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.whole.iter().chain(self.fraction).map(|digit| digit - b'0')
    }

    /// How many [`digits`](Self::digits) it has.
    #[inline]
    pub fn precision(&self) -> usize {
        self.whole.len() + self.fraction.len()
    }

    /// How many digits it needs after the point.
    pub fn scale(&self) -> i64 {
        (self.precision() as i64 - self.exponent).max(0)
    }

    /// Whether the nearest `f64` prints as this number again.
    pub fn fits_f64(&self) -> bool {
        if self.precision() <= 15 && self.exponent.abs() < 300 {
            return true;
        }
        let digits: String = self.digits().map(|digit| char::from(b'0' + digit)).collect();
        let Ok(nearest) = format!("0.{digits}e{}", self.exponent).parse::<f64>() else { return false };
        let is_same = |text: String| {
            Number::parse(text.as_bytes())
                .is_some_and(|other| other.exponent == self.exponent && other.digits().eq(self.digits()))
        };
        // Programs print a float with the fewest digits, or with a set number of them. An integer means each one.
        if self.is_plain_integer {
            return is_same(format!("{nearest:.0}"));
        }
        is_same(format!("{nearest:e}")) || is_same(format!("{nearest:.*e}", (self.precision() - 1).min(800)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Option<(Vec<u8>, i64)> {
        Number::parse(text.as_bytes()).map(|number| (number.digits().collect(), number.exponent))
    }

    #[test]
    fn spellings_of_one_number_agree() {
        for text in ["120", "+0120", "120.00", "1.2e2", ".012E+4", "1200e-1", "120."] {
            assert_eq!(parts(text), Some((vec![1, 2], 3)), "{text}");
        }
        assert_eq!(parts("-0.0e7"), Some((vec![], 0)));
        for text in ["", "-", ".", "1e", "1,2", "e5", "1 "] {
            assert_eq!(parts(text), None, "{text}");
        }
    }

    #[test]
    fn a_float_holds_what_it_prints_again() {
        let fits = |text: &str| Number::parse(text.as_bytes()).unwrap().fits_f64();
        for text in ["0.1", "0.10000000000000001", "0.30000000000000004", "9007199254740992", "5e-324", "0"] {
            assert!(fits(text), "{text}");
        }
        for text in ["9007199254740993", "0.12345678901234567890123", "1e400", "1e-400"] {
            assert!(!fits(text), "{text}");
        }
    }
}
