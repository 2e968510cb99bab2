// A client for followspot's wire protocol. It imports nothing and touches no page.
//
//   const session = await new Server().open({ box: [60, 80, 40, 48] });
//   const { targets } = await session.sendFrame(jpegBlob);

const HEADER_BYTES = 44;
const MAGIC_AND_VERSION = [0x46, 0x53, 0x46, 0x52, 1];
const [HAS_NUMBER, HAS_TIMESTAMP, IS_WINDOW] = [1, 2, 4];
const TOO_LARGE = 1009;
const FINAL_CLOSES = {
  4404: ["session_not_found", "the session was deleted"],
  4409: ["taken_over", "another connection took the session over"],
};
const RETRY_STATUSES = [502, 503, 504];
const [FIRST_RETRY_MS, LONGEST_RETRY_MS] = [50, 2000];
const SILENCE_MS = 15_000;
const MAX_KEPT_BYTES = 64 << 20;

/** A refusal, with one of the protocol's stable codes, or `unreachable`, `taken_over` or `closed`. */
export class FollowspotError extends Error {
  constructor(code, message, retryable = false) {
    super(message);
    Object.assign(this, { name: "FollowspotError", code, retryable });
  }
}

export class Server {
  #askForKey;
  #asking = null;

  /**
   * `url` is the server's root: by default, where this module came from. If there is an
   * `askForKey(refusedKey)`, a call whose key is refused waits for the next one that it gives.
   */
  constructor({ url = new URL("..", import.meta.url), key = null, askForKey = null } = {}) {
    this.url = String(url).replace(/\/?$/, "/");
    this.key = key;
    this.#askForKey = askForKey;
  }

  trackers() {
    return this.call("GET", "trackers");
  }

  /**
   * Create a session from the fields of `POST /sessions`, and connect to it.
   * `onState(state, error)` hears "open", "reconnecting" and "closed".
   */
  async open(fields, { mode = "lossless", onState = () => {} } = {}) {
    return new Session(this, await this.call("POST", "sessions", fields), mode, onState);
  }

  /**
   * Follow a session by its id or its watch id. `onMessage(message)` hears its state, and each
   * result and change. With `frames`, `onPicture(picture)` hears each picture before its result.
   */
  async watch(id, { frames = false, onMessage, onPicture = () => {}, onState = () => {} }) {
    await this.call("GET", `sessions/${id}/watch`);
    return new Watcher(this, id, { frames, onMessage, onPicture, onState });
  }

  async call(method, path, fields) {
    for (;;) {
      const offered = this.key;
      try {
        return await this.#fetch(method, path, fields);
      } catch (error) {
        if (error.code !== "unauthorized" || !this.#askForKey) throw error;
        if (offered === this.key) await (this.#asking ??= this.#renewKey());
      }
    }
  }

  async #renewKey() {
    try {
      this.key = await this.#askForKey(this.key);
    } finally {
      this.#asking = null;
    }
  }

  async #fetch(method, path, fields) {
    const headers = new Headers(fields && { "Content-Type": "application/json" });
    if (this.key) headers.set("Authorization", `Bearer ${this.key}`);
    // keepalive lets a session be deleted while its page closes.
    const request = {
      method,
      headers,
      body: JSON.stringify(fields),
      keepalive: method === "DELETE",
    };
    const response = await fetch(this.url + path, {
      ...request,
      signal: AbortSignal.timeout(SILENCE_MS),
    }).catch(() => {
      throw new FollowspotError("unreachable", "the server cannot be reached", true);
    });
    if (response.ok) return response.status === 204 ? null : response.json();
    const { code = "unreachable", message = `the server answered ${response.status}` } =
      await response.json().catch(() => ({}));
    throw new FollowspotError(code, message, RETRY_STATUSES.includes(response.status));
  }

  socket(path) {
    const protocols = this.key ? ["followspot", `key.${base64url(this.key)}`] : [];
    return new WebSocket(this.url.replace(/^http/, "ws") + path, protocols);
  }
}

/** A stream that reconnects by itself. Every promise settles exactly once, in the order sent. */
export class Session {
  #server;
  #mode;
  #connection;
  #nextFrame;
  #commands = 0;
  #kept = []; // what a new connection would have to send
  #awaited = []; // what this connection has sent and not yet had answered

  constructor(server, state, mode, onState) {
    this.id = state.id;
    this.watchId = state.watch_id;
    this.#server = server;
    this.#mode = mode;
    this.#nextFrame = state.next_frame;
    const path = `sessions/${this.id}`;
    this.#connection = new Connection(server, `${path}/stream?mode=${mode}`, path, {
      onMessage: (text) => this.#receive(JSON.parse(text)),
      onDrop: (code) => this.#dropped(code),
      onState: (state, error) => {
        if (state === "open") for (const entry of this.#kept) this.#send(entry);
        if (state === "closed") for (const { reject } of this.#kept.splice(0)) reject(error);
        onState(state, error);
      },
    });
  }

  /**
   * Send a JPEG, PNG or WebP file, as a Blob or bytes. Gives its `result`, or in live mode
   * perhaps `skipped`. Nothing here holds a sender back: limit the replies that you await.
   */
  sendFrame(image, { frame = this.#nextFrame, timestampS } = {}) {
    this.#nextFrame = frame + 1;
    const message = new Blob([frameHeader(frame, timestampS), image]);
    return this.#submit({ message, frame, bytes: message.size });
  }

  /** Send a command such as `{type: "remove", target: 0}`. An `image` is base64 or a data URL. */
  command(fields) {
    const message = JSON.stringify({ request_id: `js-${this.#commands++}`, ...fields });
    return this.#submit({ message, bytes: message.length });
  }

  /** End the session. One that cannot be deleted now expires by itself. */
  async close() {
    this.#connection.end(new FollowspotError("closed", "the session was closed"));
    await this.#server.call("DELETE", `sessions/${this.id}`).catch(() => {});
  }

  #submit(entry) {
    if (this.#connection.ended) return Promise.reject(this.#connection.ended);
    return new Promise((resolve, reject) => {
      this.#kept.push(Object.assign(entry, { resolve, reject }));
      if (this.#connection.isOpen) this.#send(entry);
      else if (this.#connection.isAway) this.#skipLiveFrames();
    });
  }

  #send(entry) {
    if (this.#awaited.push(entry) === 1) this.#connection.expect(true);
    this.#connection.send(entry.message);
  }

  #receive(reply) {
    const entry = this.#awaited.shift();
    this.#connection.expect(this.#awaited.length > 0);
    entry.answered = true;
    if (reply.type === "error") entry.reject(new FollowspotError(reply.code, reply.message));
    else entry.resolve(reply);
    this.#forget(this.#mode === "live" ? Infinity : (reply.stored_frame ?? -1));
  }

  /** Keep the unanswered, and as many of the answered but unstored frames as fit. */
  #forget(storedFrame) {
    this.#kept = this.#kept.filter(({ answered, frame }) => !answered || frame > storedFrame);
    let bytes = this.#kept.reduce((sum, entry) => sum + entry.bytes, 0);
    while (bytes > MAX_KEPT_BYTES && this.#kept[0].answered) bytes -= this.#kept.shift().bytes;
  }

  #skipLiveFrames() {
    if (this.#mode !== "live") return;
    for (const { frame, resolve } of this.#kept) {
      if (frame !== undefined) resolve({ type: "skipped", frame });
    }
    this.#kept = this.#kept.filter(({ frame }) => frame === undefined);
  }

  #dropped(code) {
    if (code === TOO_LARGE && this.#awaited.length) {
      const largest = this.#awaited.reduce((a, b) => (b.bytes > a.bytes ? b : a));
      largest.reject(new FollowspotError("too_large", "the message is past the server's limit"));
      this.#kept = this.#kept.filter((entry) => entry !== largest);
    }
    this.#awaited = [];
    this.#skipLiveFrames();
  }
}

/** A read-only socket that reconnects by itself, and tells no frame's result twice. */
export class Watcher {
  #connection;
  #onMessage;
  #lastFrame = null;
  #toldBefore = null; // the last frame of the connection before, until this one has passed it

  constructor(server, id, { frames, onMessage, onPicture, onState }) {
    const path = `sessions/${id}/watch`;
    this.#onMessage = onMessage;
    this.#connection = new Connection(server, `${path}?frames=${frames}`, path, {
      onMessage: (data) =>
        typeof data === "string" ? this.#receive(JSON.parse(data)) : onPicture(readFrame(data)),
      onDrop: () => (this.#toldBefore = this.#lastFrame),
      onState,
    });
  }

  /** Stop watching. The session goes on. */
  close() {
    this.#connection.end(new FollowspotError("closed", "the watcher was closed"));
  }

  #receive(message) {
    if (message.type === "state") {
      const newest = message.next_frame - 1;
      if (this.#toldBefore !== null) this.#receive({ type: "skipped", frame: newest });
      this.#lastFrame ??= newest;
    } else if (message.type === "result" || message.type === "skipped") {
      if (this.#toldBefore !== null && message.frame <= this.#toldBefore) return;
      [this.#lastFrame, this.#toldBefore] = [message.frame, null];
    }
    this.#onMessage(message);
  }
}

/** One socket after another, for as long as a call to `statePath` finds the session. */
export class Connection {
  ended = null;
  #server;
  #path;
  #statePath;
  #handlers;
  #socket;
  #retryMs = FIRST_RETRY_MS;
  #timer;

  /** `handlers`: `onMessage(data)`, `onDrop(code)` and `onState(state, error)`. */
  constructor(server, path, statePath, handlers) {
    this.#server = server;
    this.#path = path;
    this.#statePath = statePath;
    this.#handlers = handlers;
    this.#connect();
  }

  get isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  /** Between two attempts. */
  get isAway() {
    return !this.#socket;
  }

  send(message) {
    this.#socket.send(message);
  }

  /** A dead network can leave a socket looking open for minutes. */
  expect(messageDue, silenceMs = SILENCE_MS) {
    clearTimeout(this.#timer);
    if (messageDue) this.#timer = setTimeout(() => this.#dropped(), silenceMs);
  }

  end(error) {
    if (this.ended) return;
    this.ended = error;
    this.#hangUp();
    this.#handlers.onState("closed", error);
  }

  #connect() {
    this.#socket = this.#server.socket(this.#path);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onmessage = ({ data }) => {
      this.#retryMs = FIRST_RETRY_MS;
      this.#handlers.onMessage(data);
    };
    this.#socket.onclose = ({ code }) => this.#dropped(code);
    this.#socket.onopen = () => {
      this.expect(false);
      this.#handlers.onState("open");
    };
    this.expect(true);
  }

  #dropped(code) {
    if (code in FINAL_CLOSES) return this.end(new FollowspotError(...FINAL_CLOSES[code]));
    this.#hangUp();
    this.#handlers.onDrop(code);
    this.#retryLater();
    this.#handlers.onState("reconnecting");
  }

  #retryLater() {
    this.#timer = setTimeout(() => this.#retry(), this.#retryMs * (0.5 + Math.random()));
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
  }

  /** A browser hides why a handshake failed, so ask over HTTP whether the session is there. */
  async #retry() {
    const failure = await this.#server.call("GET", this.#statePath).then(
      () => null,
      (error) => error,
    );
    if (this.ended) return;
    if (!failure) this.#connect();
    else if (failure.retryable) this.#retryLater();
    else this.end(failure);
  }

  #hangUp() {
    this.expect(false);
    if (!this.#socket) return;
    Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = null;
  }
}

/** A watcher's binary message. `encoding` is the header's payload number. */
function readFrame(buffer) {
  const fields = new DataView(buffer);
  const flags = fields.getUint16(6, true);
  const pairAt = (offset) => [fields.getUint16(offset, true), fields.getUint16(offset + 2, true)];
  return {
    frame: Number(fields.getBigUint64(8, true)),
    timestampS: flags & HAS_TIMESTAMP ? fields.getFloat64(16, true) : undefined,
    encoding: fields.getUint8(5),
    sizeWh: pairAt(24),
    window: flags & IS_WINDOW ? { originXy: pairAt(28), scale: fields.getFloat64(36, true) } : null,
    payload: new Uint8Array(buffer, HEADER_BYTES),
  };
}

/** The header that gives an image file its frame number and, optionally, its capture time. */
export function frameHeader(frame, timestampS) {
  const bytes = new Uint8Array(HEADER_BYTES);
  const fields = new DataView(bytes.buffer);
  bytes.set(MAGIC_AND_VERSION);
  fields.setUint16(6, HAS_NUMBER | (timestampS === undefined ? 0 : HAS_TIMESTAMP), true);
  fields.setBigUint64(8, BigInt(frame), true);
  fields.setFloat64(16, timestampS ?? 0, true);
  return bytes;
}

/** A Blob in the form that a command's `image` takes. */
export function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

function base64url(text) {
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(text)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
