import { deny, type Finding, warn } from '../index.ts';

/**
 * Denies, unless an update merely keeps a violation that the object already had. Controllers go on updating objects
 * that are older than a rule, and to refuse those updates would stall them and protect nothing.
 */
export const denyUnlessKept = (isKept: boolean, message: string, field: string): Finding =>
  isKept ? warn(`${message} (allowed, as this update does not change that)`, { field }) : deny(message, { field });
