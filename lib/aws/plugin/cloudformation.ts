import { digest } from '../../core/digest.ts';
import type { JsonRecord } from '../../core/json.ts';

export type Resources = Record<string, { Type: string; Properties: JsonRecord }>;

export const ref = (id: string): JsonRecord => ({ Ref: id });

export const sub = (text: string): JsonRecord => ({ 'Fn::Sub': text });

/** A variable for `sub`: a pseudo parameter, or a resource's logical ID. */
export const subVariable = (name: string): string => `\${${name}}`;

const partition = subVariable('AWS::Partition');
export const ownRegion = subVariable('AWS::Region');
export const ownAccount = subVariable('AWS::AccountId');

export const arn = (service: string, region: string, account: string, resource: string): JsonRecord =>
  sub(`arn:${partition}:${service}:${region}:${account}:${resource}`);

/** Only letters and digits are allowed, so a part that holds more gets a digest: `eu-1` and `eu1` must differ. */
export function logicalId(...parts: string[]): string {
  const words = parts.map((part) => {
    const word = part.replace(/[^A-Za-z\d]/g, '').replace(/^./, (first) => first.toUpperCase());
    return word.length === part.length ? word : word + digest(part, 6);
  });
  return `Podless${words.join('')}`;
}
