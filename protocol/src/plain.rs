//! Tools, fields, money and plans as the person reads them. `ui-events/web` words them the same way.

use std::collections::HashSet;

use crate::{Effect, PlanRow, PlanTotal, text};

/// ISO 4217's currencies whose smallest unit is not a hundredth, by their number of decimals.
const DECIMALS: [(u8, &str); 3] = [
    (0, "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF"),
    (3, "BHD IQD JOD KWD LYD OMR TND"),
    (4, "CLF UYW"),
];
const SYMBOLS: [(&str, char); 3] = [("USD", '$'), ("EUR", '€'), ("GBP", '£')];
/// Past this many tools, a sentence only counts the reads and writes of the others.
const MOST_TOOLS: usize = 4;
const CLAUSE_CHARS: usize = 120;

/// `orderId` and `order_id` as "order id".
pub fn words(name: &str) -> String {
    let mut spaced = String::new();
    let mut last = ' ';
    for letter in name.chars() {
        if letter.is_uppercase() && last.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        last = letter;
    }
    spaced.split([' ', '_', '-', '.', '/']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// `mark_chased` as "Mark chased", and `mail.sendDraft` as "Send draft (mail)".
pub fn title(tool: &str) -> String {
    match tool.split_once('.') {
        _ if tool == "sluicegate:infer" => "Ask a model".into(),
        Some((server, own)) => format!("{} ({})", capitalized(&words(own)), words(server)),
        None => capitalized(&words(tool)),
    }
}

/// The JSON Pointer `/*/customer/emailAddress` as "customer › email address".
pub fn field(pointer: &str) -> String {
    let is_name = |segment: &&str| !segment.bytes().all(|byte| byte == b'*' || byte.is_ascii_digit());
    let name = |segment: &str| words(&segment.replace("~1", "/").replace("~0", "~"));
    pointer.split('/').filter(is_name).map(name).collect::<Vec<_>>().join(" › ")
}

/// A row's text with its unknown parts in words: `⟦row 2: /id⟧` as "⟨the id from row 2⟩".
pub fn unknowns(marked: &str) -> String {
    let mut pieces = marked.split('⟦');
    let mut worded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let Some((inside, rest)) = piece.split_once('⟧') else {
            worded.extend(["⟦", piece]);
            continue;
        };
        let inside = match inside.split_once(": ").filter(|(row, _)| row.starts_with("row ")) {
            Some((row, pointer)) if field(pointer).is_empty() => format!("the answer of {row}"),
            Some((row, pointer)) => format!("the {} from {row}", field(pointer)),
            None => inside.to_owned(),
        };
        worded += &format!("⟨{inside}⟩{rest}");
    }
    worded
}

/// How many decimals a currency's smallest unit has.
pub fn decimals(currency: Option<&str>) -> u8 {
    let is_listed = |codes: &str| codes.split(' ').any(|code| Some(code) == currency);
    DECIMALS.iter().find(|(_, codes)| is_listed(codes)).map_or(2, |(decimals, _)| *decimals)
}

/// "$2,016.70", "49.50 CHF", or with no currency "49.5". It never rounds.
pub fn money(amount: f64, currency: Option<&str>) -> String {
    let usual = format!("{:.*}", decimals(currency).into(), amount.abs());
    let digits = if currency.is_some() && usual.parse() == Ok(amount.abs()) { usual } else { amount.abs().to_string() };
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let number = groups.join(",") + fraction;
    let sign = if amount < 0.0 { "-" } else { "" };
    match (currency, SYMBOLS.iter().find(|(code, _)| Some(*code) == currency)) {
        (_, Some((_, symbol))) => format!("{sign}{symbol}{number}"),
        (Some(code), None) => format!("{sign}{number} {code}"),
        (None, None) => format!("{sign}{number}"),
    }
}

/// What some amounts come to. Money that moves one way doesn't cancel what moves the other.
pub fn total(amounts: &[f64]) -> Option<f64> {
    let moved: f64 = amounts.iter().map(|amount| amount.abs()).sum();
    let sign = if amounts.iter().all(|amount| *amount < 0.0) { -1.0 } else { 1.0 };
    // Rounded, so that 0.1 and 0.2 come to 0.3.
    (!amounts.is_empty()).then(|| sign * (moved * 1e8).round() / 1e8)
}

/// What these rows of a plan do, in one sentence. `totals` are the whole plan's.
pub fn sentence(totals: &[PlanTotal], rows: &[&PlanRow]) -> String {
    let mut clauses: Vec<String> = Vec::new();
    let mut others = 0;
    for total in totals {
        let is_own = |row: &&PlanRow| row.tool == total.tool && row.currency == total.currency;
        let own: Vec<_> = rows.iter().copied().filter(is_own).collect();
        let Some(first) = own.first() else { continue };
        if clauses.len() >= MOST_TOOLS && matches!(first.effect, Some(Effect::Read | Effect::Write)) {
            others += own.len();
        } else {
            clauses.push(clause(total, &own));
        }
    }
    clauses.extend((others > 0).then(|| format!("and {}", text::count(others, "other action"))));
    if clauses.is_empty() { "No changes".into() } else { clauses.join("; ") }
}

fn clause(total: &PlanTotal, rows: &[&PlanRow]) -> String {
    let items: u64 = rows.iter().map(|row| row.items.unwrap_or(1)).sum();
    let deed = match (&total.action, rows) {
        (None, [only]) | (Some(_), [only @ PlanRow { items: None, .. }]) => {
            return text::clip(&only.summary, CLAUSE_CHARS);
        }
        (Some(action), _) => action.replace("{n}", &items.to_string()),
        (None, _) if items > rows.len() as u64 => {
            format!("{} {} times, on {items} items", title(&total.tool), rows.len())
        }
        (None, _) => format!("{} {} times", title(&total.tool), rows.len()),
    };
    [deed, recipients(rows), sum(rows)].concat()
}

/// " to 40 people".
fn recipients(rows: &[&PlanRow]) -> String {
    let changes = rows.iter().filter(|row| row.effect != Some(Effect::Read));
    let all = changes.flat_map(|row| &row.destinations).map(|it| it.text.as_str());
    let known: HashSet<_> = all.filter(|text| !text.contains('⟦')).collect();
    let is_address = |text: &&str| text.contains('@') && !text.contains('/');
    let whom = match known.iter().next() {
        None => return String::new(),
        Some(only) if known.len() == 1 => text::clip(only, 80),
        Some(_) if known.iter().all(is_address) => format!("{} people", known.len()),
        Some(_) => format!("{} destinations", known.len()),
    };
    let to = if rows[0].effect == Some(Effect::Write) { "with" } else { "to" };
    let is_unknown =
        |row: &&PlanRow| row.destinations.is_empty() || row.destinations.iter().any(|it| it.text.contains('⟦'));
    if rows.iter().any(is_unknown) { format!(", some {to} {whom}") } else { format!(" {to} {whom}") }
}

/// ", $294.00 in all".
fn sum(rows: &[&PlanRow]) -> String {
    let amounts: Vec<_> = rows.iter().filter_map(|row| row.amount).collect();
    let currency = rows[0].currency.as_deref();
    let unit = if currency.is_none() { " (no currency given)" } else { "" };
    let is_unknown = |row: &&&PlanRow| row.amount.is_none() && (row.amount_unknown || !amounts.is_empty());
    match (total(&amounts).map(|amount| money(amount, currency)), rows.iter().filter(is_unknown).count()) {
        (None, 0) => String::new(),
        (Some(amount), 0) => format!(", {amount} in all{unit}"),
        (None, unknown) => format!(", {}", text::count(unknown, "unknown amount")),
        (Some(amount), unknown) => format!(", {amount}{unit} and {}", text::count(unknown, "unknown amount")),
    }
}

fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_pointers_become_words() {
        let titles = ["mark_chased", "mail.sendDraft", "Bash"].map(title);
        assert_eq!(titles, ["Mark chased", "Send draft (mail)", "Bash"]);
        assert_eq!(field("/*/customer/0/emailAddress"), "customer › email address");
        assert_eq!(
            unknowns("⟦row 2: /refund_id⟧, ⟦row 3: ⟧, ⟦a number⟧ ⟦"),
            "⟨the refund id from row 2⟩, ⟨the answer of row 3⟩, ⟨a number⟩ ⟦"
        );
    }

    #[test]
    fn money_has_its_currency_and_every_digit() {
        let sums = [(2016.7, Some("USD")), (-5.0, Some("EUR")), (1e6, Some("JPY")), (0.125, Some("CHF")), (49.5, None)];
        let written = sums.map(|(amount, currency)| money(amount, currency));
        assert_eq!(written, ["$2,016.70", "-€5.00", "1,000,000 JPY", "0.125 CHF", "49.5"]);
    }
}
