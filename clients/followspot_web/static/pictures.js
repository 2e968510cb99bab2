// A watcher's pictures, as something that a canvas can draw.

const [IMAGE, H264, H265] = [0, 7, 8];
const CODECS = {
  [H264]: { name: "H.264", typeOf: (byte) => byte & 31, sps: 7, isEntry: (type) => type === 5 },
  [H265]: {
    name: "H.265",
    typeOf: (byte) => (byte >> 1) & 63,
    sps: 33,
    isEntry: (type) => type >= 16 && type <= 23,
  },
};
const MAX_DECODING_STILLS = 4;
const [BUSY_UNITS, BEHIND_UNITS] = [4, 60];
const HEAD_BYTES = 4096;

export class Pictures {
  #onImage;
  #onError;
  #stills = Promise.resolve();
  #decodingStills = 0;
  #decoder = null;
  #codec = null;
  #unsupported = null;

  /**
   * `onImage(number, image, window)` hears them in order, and must close each image. That is null
   * where this browser cannot decode the video. A busy browser leaves some out.
   */
  constructor({ onImage, onError }) {
    this.#onImage = onImage;
    this.#onError = onError;
  }

  /** `picture` is what protocol.js gives to `onPicture`. */
  add(picture) {
    if (picture.encoding in CODECS) return this.#addUnit(picture);
    if (this.#decodingStills >= MAX_DECODING_STILLS) return;
    this.#decodingStills++;
    const { encoding, payload, frame, window } = picture;
    const decoding = createImageBitmap(encoding === IMAGE ? new Blob([payload]) : rgbaOf(picture));
    this.#stills = Promise.allSettled([decoding, this.#stills]).then(([{ value }]) => {
      this.#decodingStills--;
      if (value) this.#onImage(frame, value, window);
    });
  }

  close() {
    if (this.#decoder?.state === "configured") this.#decoder.close();
    this.#decoder = null;
  }

  #addUnit({ encoding, payload, frame, window }) {
    const { codec, isEntry } = describe(encoding, payload);
    const isBehind = isEntry && this.#decoder?.decodeQueueSize > BEHIND_UNITS;
    const starts = codec && (codec !== this.#codec || !this.#decoder || isBehind);
    if (starts && codec !== this.#unsupported) this.#start(encoding, codec, window);
    if (this.#unsupported === this.#codec && this.#codec) return this.#onImage(frame, null);
    const type = starts || isEntry ? "key" : "delta";
    try {
      this.#decoder?.decode(new EncodedVideoChunk({ type, timestamp: frame, data: payload }));
    } catch {
      this.close(); // it cannot start on this frame, and tries again at the next key frame
    }
  }

  #start(encoding, codec, window) {
    this.close();
    this.#codec = codec;
    const { name } = CODECS[encoding];
    const giveUp = (reason) => {
      this.#unsupported = codec;
      this.#onError(new Error(`Only the boxes can be shown: ${reason}.`));
    };
    if (!globalThis.VideoDecoder) return giveUp(`a browser needs HTTPS or localhost for ${name}`);
    const decoder = new VideoDecoder({
      output: (image) => {
        if (decoder.decodeQueueSize > BUSY_UNITS) image.close();
        else this.#onImage(image.timestamp, image, window);
      },
      // Browsers do not agree on an error that tells a codec which they lack from damage.
      error: async () => {
        if (this.#decoder === decoder) this.#decoder = null;
        const { supported } = await VideoDecoder.isConfigSupported({ codec });
        if (!supported) giveUp(`this browser cannot decode ${name}`);
      },
    });
    decoder.configure({ codec, optimizeForLatency: true });
    this.#decoder = decoder;
  }
}

/** A unit's codec string, if it has a sequence parameter set, and whether it stands alone. */
function describe(encoding, unit) {
  const { typeOf, sps, isEntry } = CODECS[encoding];
  const found = { codec: null, isEntry: false };
  for (let at = 3; at < Math.min(unit.length, HEAD_BYTES); at++) {
    if (unit[at - 1] !== 1 || unit[at - 2] || unit[at - 3]) continue;
    found.isEntry ||= isEntry(typeOf(unit[at]));
    if (typeOf(unit[at]) !== sps) continue;
    const hex = (byte) => byte.toString(16).padStart(2, "0");
    found.codec =
      encoding === H264
        ? `avc1.${Array.from(unit.subarray(at + 1, at + 4), hex).join("")}`
        : h265Codec(unit[at + 3] & 31);
  }
  return found;
}

/** At level 5.1, which covers 4K: a decoder reads the true one from the stream. */
function h265Codec(profile) {
  return `hev1.${profile}.${(1 << profile).toString(16)}.L153.B0`;
}

/** Raw rows. The range of a 16-bit picture is stretched, as it seldom fills its bits. */
function rgbaOf({ encoding, sizeWh, payload }) {
  const channels = [1, 3, 4][(encoding - 1) % 3];
  let samples = payload;
  if (encoding > 3) {
    const deep = new Uint16Array(payload.slice().buffer);
    const [low, high] = [Math.min, Math.max].map((pick) => deep.reduce((a, b) => pick(a, b)));
    samples = deep.map((value) => (255 * (value - low)) / (high - low || 1));
  }
  const image = new ImageData(...sizeWh);
  const [rgba, step] = [image.data, channels === 1 ? 0 : 1];
  for (let from = 0, to = 0; to < rgba.length; from += channels, to += 4) {
    rgba[to] = samples[from + 2 * step];
    rgba[to + 1] = samples[from + step];
    rgba[to + 2] = samples[from];
    rgba[to + 3] = 255;
  }
  return image;
}
