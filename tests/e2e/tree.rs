//! A folder as a value, to compare byte for byte, and the seeded numbers that tests shuffle it with.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Each path's type and mode, and its content or target with any odd bytes escaped.
pub type Tree = BTreeMap<PathBuf, (u32, String)>;

pub fn tree(root: &Path) -> Tree {
    let (mut tree, mut ahead) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = ahead.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let content = match metadata.file_type() {
                kind if kind.is_symlink() => format!("{:?}", path.read_link().unwrap()),
                kind if kind.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
                _ => String::new(),
            };
            tree.insert(path.strip_prefix(root).unwrap().to_owned(), (metadata.mode(), content));
            ahead.extend(metadata.is_dir().then_some(path));
        }
    }
    tree
}

pub fn chmod(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}
