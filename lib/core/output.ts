/** Masks Secrets in what hooks and their libraries print. */
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { format, inspect } from 'node:util';
import { isRecord } from './json.ts';
import { seenSecrets } from './redact.ts';

// The hooks and the CLI that runs them each have their own copy of this module.
const shared = globalThis as { podlessOutput?: { console?: boolean; streams?: boolean; bypassed?: boolean } };
shared.podlessOutput ??= {};
const masking = shared.podlessOutput;

/** For podless's own output, which is masked field by field. Masking it again as text could break its JSON. */
export function unmasked<T>(write: () => T): T {
  masking.bypassed = true;
  try {
    return write();
  } finally {
    masking.bypassed = false;
  }
}

/** Writes all of `text`, unmasked, before it returns. It gives up if the descriptor is closed. */
export function writeFully(fd: number, text: string): void {
  let bytes = Buffer.from(text);
  while (bytes.length > 0) {
    try {
      bytes = bytes.subarray(unmasked(() => fs.writeSync(fd, bytes)));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') return;
    }
  }
}

function bytesOf(data: unknown, encoding: unknown): Buffer {
  if (ArrayBuffer.isView(data)) return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return Buffer.from(String(data), typeof encoding === 'string' ? (encoding as BufferEncoding) : undefined);
}

/** Undefined if there is nothing to mask, so that such a write is passed on as it is. */
function maskedText(bytes: Buffer): string | undefined {
  const text = bytes.toString();
  const masked = seenSecrets.mask(text);
  return masked === text ? undefined : masked;
}

/**
 * Lambda's `console` writes to a descriptor of its own. Methods such as `table` and `assert` print through these. It is
 * masked before any hook runs, as a hook may keep one of its methods.
 */
export function maskConsole(): void {
  if (masking.console) return;
  masking.console = true;
  for (const method of ['log', 'info', 'warn', 'error', 'debug', 'trace'] as const) {
    const print = console[method].bind(console);
    console[method] = (...values) =>
      seenSecrets.isEmpty ? print(...values) : print(seenSecrets.mask(format(...values)));
  }
  console.dir = (value, options) => console.log(inspect(value, options));
}

function maskStream(stream: NodeJS.WriteStream): void {
  stream.write = new Proxy(stream.write, {
    apply(write, self, args) {
      const masked = masking.bypassed ? undefined : maskedText(bytesOf(args[0], args[1]));
      const callback = args.find((arg) => typeof arg === 'function');
      return Reflect.apply(write, self, masked === undefined ? args : [masked, callback]);
    },
  });
}

/** What `fs.write` would write for the arguments after the descriptor. */
function bytesToWrite([data, second, third]: unknown[]): Buffer {
  if (typeof data === 'string') return bytesOf(data, third);
  const { offset, length } = isRecord(second) ? second : { offset: second, length: third };
  const rest = bytesOf(data, undefined).subarray(typeof offset === 'number' ? offset : 0);
  return typeof length === 'number' ? rest.subarray(0, length) : rest;
}

/** For `fs.write` and `fs.writeSync`, by which pino and other fast loggers go around `process.stdout`. */
function maskedWrite<Write extends typeof fs.write | typeof fs.writeSync>(original: Write): Write {
  return new Proxy(original, {
    apply(write, self, [fd, ...args]) {
      const bytes = (fd === 1 || fd === 2) && !masking.bypassed ? bytesToWrite(args) : undefined;
      const masked = bytes && maskedText(bytes);
      if (!bytes || masked === undefined) return Reflect.apply(write, self, [fd, ...args]);
      writeFully(fd, masked);
      // Told of the masked length, the caller would write the rest of its own bytes again.
      const callback = args.at(-1);
      return typeof callback === 'function' ? process.nextTick(callback, null, bytes.length, args[0]) : bytes.length;
    },
  });
}

/** From now on, stdout and stderr are masked. It waits for the first Secret, as opening the streams slows a cold start. */
export function maskOutput(): void {
  if (masking.streams) return;
  masking.streams = true;
  maskStream(process.stdout);
  maskStream(process.stderr);
  fs.write = maskedWrite(fs.write);
  fs.writeSync = maskedWrite(fs.writeSync);
  syncBuiltinESMExports();
}
