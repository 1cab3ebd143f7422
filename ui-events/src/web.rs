//! The console and the `<script-story>` component, embedded so that the binary can serve them.

use std::path::Path;

use include_dir::{Dir, DirEntry, File, include_dir};

static CONSOLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/console");
pub(crate) static COMPONENTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/src");

/// One file to serve.
#[derive(Clone, Debug)]
pub struct Asset {
    /// Its path on the server. `/` is the console.
    pub path: String,
    pub content_type: &'static str,
    pub body: &'static str,
}

/// The policy to serve every asset with: nothing inline, nothing from elsewhere, no markup made from strings, and
/// no framing, since a frame could trick the person into pressing Allow.
pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// Every file that the console may load.
pub fn assets() -> Vec<Asset> {
    let mut assets = [assets_in("console", &CONSOLE), assets_in("src", &COMPONENTS)].concat();
    for page in assets.iter_mut().filter(|asset| asset.path == "/console/index.html") {
        page.path = "/".into();
    }
    assets
}

/// The files of a folder and its subfolders, less those that no browser loads, such as type declarations.
pub(crate) fn assets_in(name: &str, folder: &'static Dir<'static>) -> Vec<Asset> {
    let asset = |file: &'static File<'static>| {
        let path = format!("/{name}/{}", file.path().to_str()?);
        Some(Asset { path, content_type: content_type(file.path())?, body: file.contents_utf8()? })
    };
    let assets = folder.entries().iter().flat_map(|entry| match entry {
        DirEntry::Dir(inner) => assets_in(name, inner),
        DirEntry::File(file) => Vec::from_iter(asset(file)),
    });
    assets.collect()
}

fn content_type(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_str()? {
        "html" => Some("text/html; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "json" => Some("application/json"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}
