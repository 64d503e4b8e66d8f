import * as z from 'zod/mini';
import { validate } from '../index.ts';
import { Pod } from '../kinds.ts';
import { baseline, type Control } from './baseline.ts';
import { checkOptions, oneOf, type PolicyOptions, type Validator } from './options.ts';
import { restricted } from './restricted.ts';

const levels = { baseline, restricted: { ...baseline, ...restricted } };
const versions = ['v1.30', 'v1.31', 'v1.32', 'v1.33', 'v1.34', 'v1.35', 'v1.36', 'latest'] as const;

/** The newest Kubernetes whose own verdicts the tests compare with. */
const latest = 'v1.34';

type Level = keyof typeof levels;

/** The options of `podSecurity`. All but `level` and `version` are given to each of its validators. */
export interface PodSecurityOptions<L extends Level = Level> extends Omit<PolicyOptions, 'name'> {
  level: L;
  /** The Kubernetes version whose standard applies. Default: `latest`, the newest that podless is tested on. */
  version?: (typeof versions)[number];
}

/** A validator for each control of a level. */
export type PodSecurityHooks<L extends Level = Level> = Record<keyof (typeof levels)[L], Validator>;

/**
 * Enforces a level of the Pod Security Standards. Each control is a hook of its own, such as `pss.hostPorts`, so that a
 * mode or an exception can name it.
 *
 * @example
 * export const pss = podSecurity({ level: 'restricted', version: 'v1.34' });
 */
export function podSecurity<L extends Level>(given: PodSecurityOptions<L>): PodSecurityHooks<L> {
  checkOptions('podSecurity', given, {
    level: oneOf(['baseline', 'restricted']),
    version: z.optional(oneOf([...versions])),
    name: z.optional(z.never('each control is named after the export, as in pss.hostPorts')),
  });
  const { level, version = 'latest', ...options } = given;
  const minor = Number((version === 'latest' ? latest : version).slice('v1.'.length));
  const hooks = Object.entries<Control>(levels[level]).map(([name, control]) => [
    name,
    validate(Pod, options, ({ object }) => control(object, minor)),
  ]);
  return Object.fromEntries(hooks);
}
