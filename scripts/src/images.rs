//! Images in a script's value. They are of no use to a model as base64 text.

use serde_json::Value;

/// The content of an MCP image block.
pub struct Image {
    /// In base64.
    pub data: String,
    pub mime_type: String,
}

/// Takes the data out of every MCP image block in `value`, and leaves a numbered mention in its place.
pub fn take_images(value: &mut Value) -> Vec<Image> {
    let (mut images, mut left) = (Vec::new(), vec![value]);
    while let Some(value) = left.pop() {
        if let Some(image) = image(value) {
            value["data"] = format!("(image {}, {} bytes)", images.len() + 1, image.data.len() / 4 * 3).into();
            images.push(image);
            continue;
        }
        match value {
            Value::Array(items) => left.extend(items.iter_mut().rev()),
            Value::Object(fields) => left.extend(fields.values_mut().rev()),
            _ => {}
        }
    }
    images
}

/// A client may reject a whole result over one block that isn't base64, so such a block stays text.
fn image(value: &Value) -> Option<Image> {
    let (data, mime_type) = (value["data"].as_str()?, value["mimeType"].as_str()?);
    let digits = data.strip_suffix("==").or_else(|| data.strip_suffix('=')).unwrap_or(data);
    let is_base64 = data.len() % 4 == 0 && digits.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/".contains(&it));
    (value["type"] == "image" && mime_type.starts_with("image/") && is_base64 && !data.is_empty())
        .then(|| Image { data: data.to_owned(), mime_type: mime_type.to_owned() })
}
