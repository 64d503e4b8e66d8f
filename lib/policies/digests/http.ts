/** What the calls to registries and to ECR have in common. */
import { PublicError } from '../../index.ts';

/** The registry answered, and has no such image for this caller. It is thrown so that it is never cached. */
export class ImageUnavailable extends Error {}

export const isDigest = (text: unknown): text is string =>
  typeof text === 'string' && /^(sha256:[a-f\d]{64}|sha512:[a-f\d]{128})$/.test(text);

/** Tries twice, because a connection may have died while Lambda had the process frozen. It follows no redirect. */
export async function send(url: URL, init: RequestInit): Promise<Response> {
  const attempt = (): Promise<Response> => fetch(url, { ...init, redirect: 'manual' });
  const first = await attempt().catch(() => undefined);
  if (first && first.status < 500) return first;
  await first?.body?.cancel();
  return attempt().catch((error) => {
    throw new PublicError(`${url.host} did not answer (${error.cause?.code ?? error.name})`);
  });
}

/** The size of manifest that the OCI distribution specification asks clients to support. */
const maxBodyBytes = 4 * 1024 * 1024;

export async function bodyOf(response: Response): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > maxBodyBytes) throw new PublicError(`${new URL(response.url).host} answered with over 4 MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Undefined if it is not JSON. The parser's own error would quote the text, which may hold a credential. */
export function jsonOf(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}
