import { type ValidateOptions, validate } from '../index.ts';
import { Pod } from '../kinds.ts';
import { baseline, type Control } from './baseline.ts';
import { restricted } from './restricted.ts';

const levels = { baseline, restricted: { ...baseline, ...restricted } };
const versions = ['v1.30', 'v1.31', 'v1.32', 'v1.33', 'v1.34'] as const;

type Level = keyof typeof levels;

/** The options of `podSecurity`. All but `level` and `version` are given to each of its validators. */
export interface PodSecurityOptions<L extends Level = Level>
  extends Omit<ValidateOptions, 'name' | 'subresources' | 'alsoVia'> {
  level: L;
  /** The Kubernetes version whose standard applies. Default: the newest that this release of podless knows. */
  version?: (typeof versions)[number];
}

/** A validator for each control of a level. */
export type PodSecurityHooks<L extends Level = Level> = Record<keyof (typeof levels)[L], ReturnType<typeof validate>>;

/**
 * Enforces a level of the Pod Security Standards. Each control is a hook of its own, such as `pss.hostPorts`, so that a
 * mode or an exception can name it.
 *
 * @example
 * export const pss = podSecurity({ level: 'restricted', version: 'v1.34' });
 */
export function podSecurity<L extends Level>({
  level,
  version = 'v1.34',
  ...options
}: PodSecurityOptions<L>): PodSecurityHooks<L> {
  if (!Object.hasOwn(levels, level))
    throw new Error(`podSecurity: level: expected baseline or restricted, not ${level}`);
  if (!versions.includes(version))
    throw new Error(`podSecurity: version: expected ${versions.join(', ')}, not ${version}`);
  const minor = Number(version.slice('v1.'.length));
  const hooks = Object.entries<Control>(levels[level]).map(([name, control]) => [
    name,
    validate(Pod, options, ({ object }) => control(object, minor)),
  ]);
  return Object.fromEntries(hooks);
}
