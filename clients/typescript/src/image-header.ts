/** An image's type and size. */
export interface Header {
  mimeType: string;
  width: number;
  height: number;
}

/** Nothing unless it starts as a PNG, JPEG, GIF or WebP does. */
export function readHeader(data: Buffer): Header | undefined {
  const start = data.toString("latin1", 0, 16);
  try {
    if (start.startsWith("\x89PNG\r\n\x1a\n")) return header("png", data.readUInt32BE(16), data.readUInt32BE(20));
    if (/^GIF8[79]a/.test(start)) return header("gif", data.readUInt16LE(6), data.readUInt16LE(8));
    if (start.startsWith("\xff\xd8\xff")) return jpeg(data);
    return start.startsWith("RIFF") ? webp(data, start.slice(8)) : undefined;
  } catch {
    // It ends before its size.
    return undefined;
  }
}

const header = (type: string, width: number, height: number): Header => ({ mimeType: `image/${type}`, width, height });

function jpeg(data: Buffer): Header {
  // The three markers that are left out are tables.
  const isFrame = (marker: number) => marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);
  let at = 2;
  while (!isFrame(data.readUInt8(at + 1))) {
    const isPadding = data[at + 1] === 0xff;
    at += isPadding ? 1 : 2 + data.readUInt16BE(at + 2);
  }
  return header("jpeg", data.readUInt16BE(at + 7), data.readUInt16BE(at + 5));
}

function webp(data: Buffer, form: string): Header | undefined {
  if (form === "WEBPVP8 ") return header("webp", data.readUInt16LE(26) & 0x3fff, data.readUInt16LE(28) & 0x3fff);
  if (form === "WEBPVP8X") return header("webp", data.readUIntLE(24, 3) + 1, data.readUIntLE(27, 3) + 1);
  if (form !== "WEBPVP8L") return undefined;
  const bits = data.readUInt32LE(21);
  return header("webp", (bits & 0x3fff) + 1, ((bits >> 14) & 0x3fff) + 1);
}
