//! Images in a script's value. They are of no use to a model as base64 text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use imagesize::ImageType;
use serde_json::Value;

// One image that a provider doesn't take makes it refuse the whole request. These bounds suit Anthropic and OpenAI.
const MOST_IMAGES: usize = 20;
const MOST_BASE64_BYTES: usize = 5 << 20;
const LONGEST_SIDE: usize = 8_000;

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

/// The images that a model can be shown, and a line for its text if that isn't all of them.
pub fn showable(images: Vec<Image>) -> (Vec<Image>, Option<String>) {
    let found = images.len();
    let shown: Vec<_> = images.into_iter().filter_map(as_providers_take).take(MOST_IMAGES).collect();
    let notice = (shown.len() < found).then(|| {
        format!(
            "[{} of {found} images are shown: at most {MOST_IMAGES}, each a PNG, JPEG, GIF or WebP of up to 3.75 MB \
             and {LONGEST_SIDE} pixels a side.]",
            shown.len()
        )
    });
    (shown, notice)
}

/// With the type that its bytes have, whatever it was labelled.
fn as_providers_take(Image { data, .. }: Image) -> Option<Image> {
    let bytes = (data.len() <= MOST_BASE64_BYTES).then(|| STANDARD.decode(&data))?.ok()?;
    let mime_type = match imagesize::image_type(&bytes).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Gif => "image/gif",
        ImageType::Webp => "image/webp",
        _ => return None,
    };
    let size = imagesize::blob_size(&bytes).ok()?;
    let fits = [size.width, size.height].iter().all(|side| (1..=LONGEST_SIDE).contains(side));
    fits.then(|| Image { data, mime_type: mime_type.into() })
}

/// A client may reject a whole result over one block that isn't base64, so such a block stays text.
fn image(value: &Value) -> Option<Image> {
    let (data, mime_type) = (value["data"].as_str()?, value["mimeType"].as_str()?);
    let digits = data.strip_suffix("==").or_else(|| data.strip_suffix('=')).unwrap_or(data);
    let is_base64 = data.len() % 4 == 0 && digits.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/".contains(&it));
    (value["type"] == "image" && mime_type.starts_with("image/") && is_base64 && !data.is_empty())
        .then(|| Image { data: data.to_owned(), mime_type: mime_type.to_owned() })
}
