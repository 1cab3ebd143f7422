//! A page's words without its markup.
//!
//! It needs only the standard's tokenizer, whose time is linear. Building the tree of a stranger's page can take
//! quadratic time, and this runs in the host.

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};
use serde::Deserialize;
use url::Url;

/// Elements whose content a browser doesn't show as text.
const HIDDEN: &str = "script style template iframe noembed noframes noscript";
/// Elements that have lines of their own.
const BLOCKS: &str = "address article aside blockquote br caption dd details div dl dt fieldset figcaption figure \
    footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre section summary table title tr ul";

/// A tool's `format`.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    #[default]
    Raw,
    Text,
}

#[derive(Default)]
struct Page {
    text: String,
    base: Option<Url>,
    /// Past this length links stay as they were written, since each one that is resolved repeats the base.
    room: usize,
    /// The start tag that is being read, and its latest attribute.
    tag: String,
    attribute: String,
    /// The open element whose content is left out.
    hidden_in: Option<String>,
    is_preformatted: bool,
    /// Where the open link leads.
    link: Option<String>,
    has_own_base: bool,
    /// White space has come since the last word.
    has_gap: bool,
    /// How many cells the table's row has had.
    cells: usize,
}

/// A line for each block, a tab between cells, and each link's address after its words.
pub(crate) fn text(html: &str, base: Option<&Url>) -> String {
    let mut page = Page { base: base.cloned(), room: 2 * html.len() + (64 << 10), ..Page::default() };
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
        page.take(event);
        None::<()>
    });
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).for_each(drop);
    page.text.trim_end().to_owned()
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

impl Page {
    fn take(&mut self, event: CallbackEvent) {
        let text = String::from_utf8_lossy;
        match event {
            CallbackEvent::EndTag { name } if self.hidden_in.is_some() => {
                self.hidden_in.take_if(|hidden| hidden.as_bytes() == name);
            }
            _ if self.hidden_in.is_some() => {}
            CallbackEvent::OpenStartTag { name } => self.tag = text(name).into(),
            CallbackEvent::AttributeName { name } => self.attribute = text(name).into(),
            CallbackEvent::AttributeValue { value } => self.attribute_value(&text(value)),
            CallbackEvent::CloseStartTag { .. } => self.open(),
            CallbackEvent::EndTag { name } => self.close(&text(name)),
            CallbackEvent::String { value } => self.words(&text(value)),
            _ => {}
        }
    }

    fn attribute_value(&mut self, value: &str) {
        let resolved =
            || self.base.as_ref().filter(|base| self.text.len() + base.as_str().len() < self.room)?.join(value).ok();
        match (self.tag.as_str(), self.attribute.as_str()) {
            ("a", "href") if !value.starts_with('#') && !value.starts_with("javascript:") => {
                let link = resolved().map_or_else(|| value.to_owned(), Into::into);
                self.end_link();
                self.link = Some(link);
            }
            // Only the first counts.
            ("base", "href") if !self.has_own_base => {
                self.base = resolved().or_else(|| self.base.clone());
                self.has_own_base = true;
            }
            ("img", "alt") => self.words(value),
            _ => {}
        }
    }

    fn open(&mut self) {
        let tag = std::mem::take(&mut self.tag);
        match tag.as_str() {
            "pre" => self.is_preformatted = true,
            "tr" => {
                self.text.extend(self.text.ends_with('\t').then_some('\n'));
                self.cells = 0;
            }
            "td" | "th" => {
                self.text.extend((self.cells > 0).then_some('\t'));
                self.cells += 1;
            }
            _ => {}
        }
        if is_among(BLOCKS, &tag) {
            self.end_line();
        }
        self.hidden_in = is_among(HIDDEN, &tag).then_some(tag);
    }

    fn close(&mut self, tag: &str) {
        match tag {
            "a" => self.end_link(),
            "pre" => self.is_preformatted = false,
            _ => {}
        }
        if is_among(BLOCKS, tag) {
            self.end_line();
        }
    }

    fn words(&mut self, words: &str) {
        for letter in words.chars() {
            if letter.is_whitespace() && !self.is_preformatted {
                self.has_gap = true;
                continue;
            }
            if std::mem::take(&mut self.has_gap) && self.text.ends_with(|last: char| !last.is_whitespace()) {
                self.text.push(' ');
            }
            self.text.push(letter);
        }
    }

    fn end_link(&mut self) {
        if let Some(link) = self.link.take() {
            self.words(&format!(" <{link}>"));
        }
    }

    fn end_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with(['\n', '\t']) {
            self.text.push('\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_keep_their_lines_cells_and_links() {
        let page = "<title>Menu</title><style>p{}</style><script>if (a<b) say('<p>')</script><!-- x -->\
            <p>Fish &amp;\n <b>chi</b>ps:&nbsp;&pound;9<br><a href='../more?a=1&amp;b'>More</a>.\
            <table><tr><td>a<td><td><p>c<td><tr><th>1<td>2</table><pre>  x\n  y</pre>";
        let base = Url::parse("https://example.com/menu/today").unwrap();
        let words = "Menu\nFish & chips: £9\nMore <https://example.com/more?a=1&b>.\na\t\tc\t\n1\t2\n  x\n  y";
        assert_eq!(text(page, Some(&base)), words);
    }

    #[test]
    fn a_long_base_is_not_repeated_without_end() {
        let page = format!("<base href='/{}/'>{}", "x".repeat(10_000), "<a href=a>".repeat(1_000));
        assert!(text(&page, Url::parse("https://example.com").ok().as_ref()).len() < 200_000);
    }
}
