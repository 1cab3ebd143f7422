//! The links that HTML, CSS and Markdown make.
//!
//! What is a comment, code or raw text differs from one client to the next. So a tag or a target is read from every
//! place where one could start, whatever surrounds it. A budget keeps that linear.

use super::{Destination, css, html, target};

/// The attributes whose value is one URL.
const URL_ATTRIBUTES: [&str; 8] = ["href", "xlink:href", "src", "action", "formaction", "background", "poster", "data"];
/// How many times over a text may be read, and how many bytes more.
const BUDGET: (usize, usize) = (8, 64 * 1024);
/// Of documents in `srcdoc` attributes.
const MAX_DEPTH: usize = 4;

struct Search {
    links: Vec<Destination>,
    bytes_left: usize,
}

pub(super) fn links(text: &str) -> Vec<Destination> {
    let mut search = Search { links: Vec::new(), bytes_left: text.len() * BUDGET.0 + BUDGET.1 };
    if search.html(text, 0).and_then(|()| search.markdown(text)).is_none() {
        search.links.push(Destination::Unreadable("markup that is too tangled to check".to_owned()));
    }
    search.links
}

/// Without the backslashes that Markdown allows before punctuation.
pub(super) fn without_escapes(text: &str) -> String {
    let (mut plain, mut letters) = (String::new(), text.chars().peekable());
    while let Some(letter) = letters.next() {
        plain.push(letters.next_if(|next| letter == '\\' && next.is_ascii_punctuation()).unwrap_or(letter));
    }
    plain
}

impl Search {
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes)?;
        Some(())
    }

    fn maybe_target(&mut self, text: &str) {
        self.links.extend(target::of_known_scheme(text).into_iter().flatten());
    }

    fn html(&mut self, text: &str, depth: usize) -> Option<()> {
        // A tag that is left open is closed by the page that the message is put in.
        let closed = format!("{text}\"'>");
        let (last_value, mut sheet_end) = (text.rfind('='), 0);
        for (at, _) in text.match_indices('<') {
            let rest = &closed[at + 1..];
            if at >= sheet_end && starts_with(rest, "style") {
                // With other markup inside it, where a sheet ends depends on what it is in.
                let end = rest.find('<').filter(|end| starts_with(&rest[*end..], "</style>"));
                sheet_end = end.map_or(text.len(), |end| at + 1 + end);
                // SVG decodes the references in a sheet, and HTML doesn't.
                self.css(&text[at..sheet_end].replace("&amp;", "&"));
                self.css(&html::decoded(&text[at..sheet_end]));
            }
            if rest.starts_with(|first: char| first.is_ascii_alphabetic()) && Some(at) < last_value {
                let tag = html::tag(&closed[at..]);
                self.spend(tag.length)?;
                tag.attributes.iter().try_for_each(|(name, value)| self.attribute(&tag.name, name, value, depth))?;
            }
        }
        Some(())
    }

    fn attribute(&mut self, tag: &str, name: &str, value: &str, depth: usize) -> Option<()> {
        match name {
            // It changes where every relative link leads.
            "href" if tag == "base" => self.links.push(Destination::Unreadable(format!("<base href={value:?}>"))),
            _ if URL_ATTRIBUTES.contains(&name) => self.links.extend(target::of_any_scheme(value)),
            "srcdoc" if depth == MAX_DEPTH => return None,
            "srcdoc" => return self.html(value, depth + 1),
            "content" if tag == "meta" => self.links.extend(refresh(value).into_iter().flat_map(target::of_any_scheme)),
            "srcset" | "imagesrcset" | "ping" | "archive" | "attributionsrc" => {
                for candidate in value.split_ascii_whitespace().map(|it| it.trim_matches(',')) {
                    match target::of_known_scheme(candidate) {
                        Some(links) => self.links.extend(links),
                        // The next one can follow a width without a space.
                        None => candidate.split(',').for_each(|it| self.maybe_target(it)),
                    }
                }
            }
            "alt" | "title" => {}
            // Old attributes and SVG's load URLs too, alone, in a list or in CSS.
            _ => {
                value.split(';').for_each(|it| self.maybe_target(it));
                self.css(value);
            }
        }
        Some(())
    }

    fn css(&mut self, sheet: &str) {
        css::targets(sheet).iter().for_each(|it| self.maybe_target(it));
    }

    fn markdown(&mut self, text: &str) -> Option<()> {
        for opening in ["](", "]:"] {
            for (at, _) in text.match_indices(opening) {
                // In a block quote, a target on the next line comes after a `>`.
                let rest = text[at + 2..].trim_start_matches(|letter: char| letter.is_whitespace() || letter == '>');
                let written = markdown_target(rest);
                self.spend(written.len())?;
                let text = html::decoded(&without_escapes(written)).into_owned();
                if opening == "](" { self.links.extend(target::of_any_scheme(&text)) } else { self.maybe_target(&text) }
            }
        }
        // An autolink. Slack puts a label after a `|`.
        for inside in text.split('<').skip(1).filter_map(|rest| Some(rest.split_once(['>', '|'])?.0)) {
            if !inside.contains(char::is_whitespace) {
                self.maybe_target(&inside.replace("&amp;", "&"));
            }
        }
        Some(())
    }
}

fn starts_with(text: &str, start: &str) -> bool {
    text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
}

/// The target in `5; url=target`.
fn refresh(content: &str) -> Option<&str> {
    let delay = content.trim_start().strip_prefix(|first: char| first.is_ascii_digit() || first == '.')?;
    let rest = delay.trim_start_matches(|it: char| it.is_ascii_digit() || it.is_whitespace() || ".;,".contains(it));
    let named = rest.split_once('=').filter(|(name, _)| name.trim_end().eq_ignore_ascii_case("url"));
    let rest = named.map_or(rest, |(_, value)| value.trim_start());
    match rest.chars().next()? {
        quote @ ('"' | '\'') => rest[1..].split(quote).next(),
        _ => Some(rest),
    }
}

/// The target that `text` starts with: in angle brackets, or up to a space or the bracket that closes it.
fn markdown_target(text: &str) -> &str {
    let (inside, is_bracketed) = text.strip_prefix('<').map_or((text, false), |inside| (inside, true));
    let (mut depth, mut escaped) = (0, false);
    let ends = |letter: char| {
        let is_plain = !std::mem::take(&mut escaped);
        match letter {
            '\\' => escaped = is_plain,
            '>' if is_bracketed => return is_plain,
            _ if is_bracketed => return letter == '\n',
            '(' if is_plain => depth += 1,
            ')' if is_plain => depth -= 1,
            _ => {}
        }
        depth < 0 || letter.is_ascii_whitespace()
    };
    inside.split(ends).next().unwrap_or(inside)
}
