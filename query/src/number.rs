//! Numbers as people write them, with a decimal point or a decimal comma.

use serde_json::Number;

/// Whether a cell of a column of numbers says that it has none.
pub fn is_missing(cell: &str) -> bool {
    ["", "-", "–", "n/a", "na", "#n/a", "null"].iter().any(|word| cell.eq_ignore_ascii_case(word))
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
    match (fraction, exponent) {
        // Past 15 digits a script's numbers lose some, and it is an id anyway.
        (None, None) => whole.parse::<i64>().ok().filter(|_| whole.len() <= 15).map(|whole| (sign * whole).into()),
        _ => Number::from_f64(
            sign as f64
                * format!("0{whole}.{}e{}", fraction.unwrap_or("0"), exponent.unwrap_or("0")).parse::<f64>().ok()?,
        ),
    }
}
