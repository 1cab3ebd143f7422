//! Numbers as people write them, with a decimal point or a decimal comma.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Number;

/// A number with a sign on either side, a currency, or a short unit.
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    let currency = r"(?:[A-Z]{0,2}\p{Sc}\s?|[A-Z]{3}\s)";
    let unit = r"(?:\s?[\p{Sc}%]|\s[\p{L}°]{1,3}\.?)";
    let digits = r"[0-9.,](?:[0-9.,'’\s]*[0-9])?";
    Regex::new(&format!(r"^([-−+(]?){currency}?([-−(]?)({digits})(-?)\)?{unit}?\)?$")).expect("a fixed pattern")
});

/// `cell` as a number, although it may have a currency or a unit: `$1,250.50`, `12,50 €`, `45-` or `3 kg`.
pub fn amount(cell: &str, decimal: char) -> Option<Number> {
    parse(cell, decimal).or_else(|| {
        let cell = half_width(cell);
        let (_, [before, after_currency, digits, after]) = AMOUNT.captures(&cell)?.extract();
        let is_negative = [before, after_currency, after].iter().any(|sign| !["", "+"].contains(sign));
        parse(&format!("{}{digits}", if is_negative { "-" } else { "" }), decimal)
    })
}

/// With ASCII for the full-width letters and digits that East Asian keyboards type.
pub fn half_width(text: &str) -> String {
    let narrow = |letter: char| match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(letter) - 0xfee0) as u8),
        other => other,
    };
    text.chars().map(narrow).collect()
}

/// As [`amount`], with either decimal mark.
pub fn any_amount(cell: &str) -> Option<Number> {
    amount(cell, '.').or_else(|| amount(cell, ','))
}

/// Whether a cell of a column of numbers says that it has none.
pub fn is_missing(cell: &str) -> bool {
    ["", "-", "–", "n/a", "na", "#n/a", "null", "nan"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// `cell` as a number whose decimal mark is `decimal`. An id, such as `007` or 19 digits, is not one.
pub fn parse(cell: &str, decimal: char) -> Option<Number> {
    let (negative, digits) = match cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        Some(digits) => (true, digits),
        None => cell.strip_prefix(['-', '−']).map_or((false, cell), |digits| (true, digits)),
    };
    let (mantissa, exponent) =
        digits.split_once(['e', 'E']).map_or((digits, None), |(mantissa, exponent)| (mantissa, Some(exponent)));
    let (whole, fraction) =
        mantissa.split_once(decimal).map_or((mantissa, None), |(whole, fraction)| (whole, Some(fraction)));
    let all_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    // `12E3` is more often a part number. A spreadsheet writes `1.2E+04`.
    let exponent_fits =
        exponent.is_none_or(|it| it.strip_prefix(['+', '-']).map_or(fraction.is_some() && all_digits(it), all_digits));
    if !exponent_fits || !fraction.is_none_or(all_digits) || (whole.len() > 1 && whole.starts_with('0')) {
        return None;
    }
    let ungrouped;
    let whole = if all_digits(whole) || (whole.is_empty() && fraction.is_some()) {
        whole
    } else {
        let groups: Vec<_> =
            whole.split([if decimal == '.' { ',' } else { '.' }, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
        let fits =
            |(at, group): (usize, &&str)| all_digits(group) && (group.len() == 3 || (at == 0 && group.len() < 3));
        ungrouped = groups.iter().enumerate().all(fits).then(|| groups.concat())?;
        &ungrouped
    };
    let sign = if negative { -1 } else { 1 };
    // Past 15 digits a script's numbers lose some. That is no harm to a measurement, such as 0.30000000000000004, but
    // with so many before the mark it is an id, as Slack's 1712345678.123400 is.
    if whole.len() > 9 && whole.len() + fraction.map_or(0, str::len) > 15 {
        return None;
    }
    match (fraction, exponent) {
        (None, None) => whole.parse::<i64>().ok().map(|whole| (sign * whole).into()),
        _ => Number::from_f64(
            sign as f64
                * format!("0{whole}.{}e{}", fraction.unwrap_or("0"), exponent.unwrap_or("0")).parse::<f64>().ok()?,
        ),
    }
}
