import { readHeader } from "./image-header.js";
import { stringifyExactly } from "./json.js";

/** An image for the model. */
export interface Image {
  /** In base64. */
  data: string;
  mimeType: string;
}

// One image that a provider doesn't take makes it refuse the whole request. These bounds suit Anthropic and OpenAI.
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"] as const;
const MOST_BASE64_BYTES = 5 << 20;
const MOST_IMAGES = 20;
const LONGEST_SIDE = 8_000;

export const urlOf = ({ data, mimeType }: Image): string => `data:${mimeType};base64,${data}`;

/** A value's text with a mention in place of each MCP image block's data, the images to show, and a word on the rest. */
export function takeImages(value: unknown): { text: string; images: Image[]; notice: string } {
  const found: Image[] = [];
  const mention = (_: string, part: unknown) => {
    if (!isImage(part)) return part;
    found.push({ data: part.data, mimeType: part.mimeType });
    return { ...part, data: `(image ${found.length}, ${(part.data.length / 4) * 3} bytes)` };
  };
  const text = typeof value === "string" ? value : stringifyExactly(value ?? null, mention);
  const images = found.flatMap((image) => asProvidersTake(image) ?? []).slice(0, MOST_IMAGES);
  const notice =
    `\n[${images.length} of ${found.length} images are shown: at most ${MOST_IMAGES}, ` +
    `each a PNG, JPEG, GIF or WebP of up to 3.75 MB and ${LONGEST_SIDE} pixels a side.]`;
  return { text, images, notice: images.length < found.length ? notice : "" };
}

/** With the type that its bytes have, whatever it was labelled. */
function asProvidersTake({ data }: Image): Image | undefined {
  const header = data.length <= MOST_BASE64_BYTES ? readHeader(Buffer.from(data, "base64")) : undefined;
  const fits = header && [header.width, header.height].every((side) => side > 0 && side <= LONGEST_SIDE);
  return fits ? { data, mimeType: header.mimeType } : undefined;
}

function isImage(part: unknown): part is Image {
  const { type, data, mimeType } = (part ?? {}) as Record<string, unknown>;
  if (type !== "image" || typeof data !== "string" || typeof mimeType !== "string") return false;
  return mimeType.startsWith("image/") && data.length % 4 === 0 && /^[A-Za-z0-9+/]+={0,2}$/.test(data);
}
