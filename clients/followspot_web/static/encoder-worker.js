const QUALITY = 0.85;
const canvas = new OffscreenCanvas(1, 1);
const holder = canvas.getContext("bitmaprenderer");

onmessage = async ({ data: { id, bitmap } }) => {
  try {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    holder.transferFromImageBitmap(bitmap);
    const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: QUALITY });
    postMessage({ id, jpeg });
  } catch (error) {
    postMessage({ id, error: error.message });
  }
};
