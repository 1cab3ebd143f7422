//! The text in a style sheet that may be loaded.

/// What each `url(` holds, and each string, since `@import` and `image-set()` load those.
///
/// Each quote is taken to open a string, so that no comment or stray quote can hide one.
pub(super) fn targets(sheet: &str) -> Vec<String> {
    let sheet = unescaped(sheet);
    let strings = ['"', '\''].into_iter().flat_map(|quote| sheet.split(quote).skip(1));
    let brackets = sheet.split('(').skip(1).filter_map(|rest| rest.split(')').next());
    strings.chain(brackets).map(str::to_owned).collect()
}

/// An escaped quote or bracket ends nothing, so it is percent-encoded.
fn unescaped(sheet: &str) -> String {
    let (mut plain, mut rest) = (String::new(), sheet);
    while let Some((before, after)) = rest.split_once('\\') {
        plain += before;
        let digits = after.bytes().take(6).take_while(u8::is_ascii_hexdigit).count();
        let mut letters = after[digits..].chars();
        let letter = match u32::from_str_radix(&after[..digits], 16) {
            Ok(number) => {
                let next = letters.as_str();
                rest = next.strip_prefix("\r\n").or(next.strip_prefix([' ', '\t', '\n', '\r', '\x0c'])).unwrap_or(next);
                char::from_u32(number)
            }
            Err(_) => {
                let letter = letters.next();
                rest = letters.as_str();
                letter.filter(|letter| !matches!(letter, '\n' | '\r' | '\x0c'))
            }
        };
        match letter {
            Some(mark @ ('"' | '\'' | '(' | ')')) => plain += &format!("%{:X}", u32::from(mark)),
            other => plain.extend(other),
        }
    }
    plain + rest
}
