//! A number's digits and exponent have the value that Rust reads in its text.
#![no_main]

use howdah_core::table::Number;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let is_decimal = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    let (number, wanted) = (Number::parse(text.as_bytes()), text.parse::<f64>().ok().filter(|_| is_decimal));
    assert_eq!(number.is_some(), wanted.is_some());
    if let Some(number) = number {
        let digits = number.digits().map(|digit| char::from(b'0' + digit)).collect::<String>();
        let sign = if number.is_negative { "-" } else { "" };
        assert_eq!(format!("{sign}0.{digits}0e{}", number.exponent).parse::<f64>().ok(), wanted);
    }
});
