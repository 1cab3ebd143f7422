//! The page that an MCP client draws in its chat: the components and `web/app`, in one file.

use include_dir::{Dir, include_dir};

use crate::linker::link;
use crate::web::{COMPONENTS, assets_in};

static APP: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/app");

const PAGE: &str = include_str!("../web/app/index.html");
const SCRIPT_TAG: &str = r#"<script type="module" src="main.js"></script>"#;

/// A client gives an app no network, and lets it run only inline scripts.
pub fn page() -> Result<String, String> {
    let script = link("/app/main.js", &[assets_in("app", &APP), assets_in("src", &COMPONENTS)].concat())?;
    // Either would change where HTML's parser takes the script to end. Both can only be in a string or a comment.
    let script = script.replace("</script", r"\x3C/script").replace("<!--", r"\x3C!--");
    Ok(PAGE.replace(SCRIPT_TAG, &format!("<script type=\"module\">\n{script}</script>")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_page_holds_the_components_and_loads_nothing() {
        let page = super::page().unwrap();
        assert!(page.contains("customElements.define") && !page.contains(super::SCRIPT_TAG));
        assert_eq!(page.matches("</script>").count(), 1);
    }
}
