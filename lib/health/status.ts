/** The default precedence, worst first. */
export const statuses = [
  'Failed',
  'Problem',
  'Warning',
  'Pending',
  'In Progress',
  'Unknown',
  'Suspended',
  'Normal',
  'Completed',
] as const;

/** One of the standard statuses. `Normal` and `Completed` are healthy. */
export type Status = (typeof statuses)[number];

/** The health of one object, as `healthOf` and `health` hooks return it. */
export interface Health {
  /** A hook or an annotation may also give a value of the project's own precedence list. */
  status: Status | (string & {});
  /** One line that a person can act on. */
  reason: string;
}

export const isHealthy = (status: string): boolean => status === 'Normal' || status === 'Completed';

export const isBroken = (status: string): boolean =>
  status === 'Failed' || status === 'Problem' || status === 'Warning';

export const result = (status: Status, reason: string): Health => ({ status, reason });

/** The order of statuses in a roll-up. */
export class Precedence {
  readonly unknown: string;
  readonly #ranks: Map<string, number>;

  /** `order` is worst first, and holds `unknown`. */
  constructor(order?: readonly string[], unknown = 'Unknown') {
    const isStandard = (statuses as readonly string[]).includes(unknown);
    const listed = order ?? statuses.map((status) => (status === 'Unknown' && !isStandard ? unknown : status));
    this.unknown = unknown;
    this.#ranks = new Map(listed.map((status, rank) => [status, rank]));
  }

  /** Lower is worse. */
  rank(status: string): number {
    return this.#ranks.get(status) ?? (this.#ranks.get(this.unknown) as number);
  }

  /** Turns a status that is not in the list into the unknown one, so that the roll-up cannot ignore it. */
  normalize(health: Health): Health {
    const { status, reason } = health;
    if (status === 'Unknown') return { status: this.unknown, reason };
    if (this.#ranks.has(status)) return health;
    return { status: this.unknown, reason: `"${status}" is not in the precedence list (${reason})` };
  }
}
