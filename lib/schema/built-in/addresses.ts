import { isIP } from 'node:net';
import { text } from './metadata.ts';

/** 4, 6 or 0. Kubernetes takes leading zeros, and no zone. */
export const ipFamily = (text: string): number =>
  text.includes('%') ? 0 : isIP(text.replace(/\b0+(?=[\da-f])/gi, ''));

export function isCidr(text: string): boolean {
  const [, address = '', bits] = /^([^/]+)\/(\d+)$/.exec(text) ?? [];
  const family = ipFamily(address);
  return family !== 0 && Number(bits) <= (family === 4 ? 32 : 128);
}

export const ipAddress = text(ipFamily, 'must be an IP address');
export const cidr = text(isCidr, 'must be an address range such as 10.0.0.0/8');
