const QUALITY = 0.85;
const canvas = new OffscreenCanvas(1, 1);
const pen = canvas.getContext("2d", { alpha: false });

onmessage = async ({ data: { id, bitmap } }) => {
  try {
    const { width, height } = bitmap;
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    pen.drawImage(bitmap, 0, 0);
    const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: QUALITY });
    postMessage({ id, bitmap, jpeg }, [bitmap]);
  } catch (error) {
    postMessage({ id, error: error.message });
  }
};
