/**
 * Follows every path through a hook at once, and gathers the conditions under which the function must be called.
 *
 * One rule keeps that sound: each step first adds the cases that it does not model exactly, and then gives a value that is
 * exact, and whose terms cannot fail, in all other cases. So either some gathered condition is true, or the hook ran just
 * as it was followed here.
 */
import { and, call, FALSE, given, literal, not, or, type Term, TRUE } from './cel/terms.ts';
import {
  bindFirstLoop,
  choice,
  dependsOn,
  filteredRange,
  isSameValue,
  type Lifetime,
  type Loop,
  type Obstacle,
  reopened,
  type Segment,
  someTurn,
  sumOverTurns,
  UNDEFINED,
  type Value,
} from './values.ts';

export interface Call {
  condition: Term;
  /** Absent if the hook has something to say, or the object is unusual. */
  obstacle?: Obstacle;
  /** An offset in the bundle. */
  at: number;
}

/** A `return`, `break` or `continue` that has not reached its target yet. */
interface Jump {
  target: object;
  guard: Term;
  value: Value;
}

interface Write {
  loops: Loop[];
  guard: Term;
  /** When what is written to was made. */
  madeAt: number;
  /** Whether repeating it changes nothing. */
  idempotent: boolean;
}

/** One loop over part of the request, whose body is followed once for all turns. */
interface OpenLoop {
  depth: number;
  startedAt: number;
  /** To what is older than the loop. */
  writes: Write[];
  onEnd: (() => void)[];
}

/** Ends the current path, on which the function is already being called. */
export const stopped = new Error('the function is called on this path');

const maxSteps = 100_000;

const changedInLoop: Obstacle = {
  construct: 'a value that one turn of a loop writes and another reads',
  hint: 'use some, every or filter, or only add to a list or a count inside the loop',
};

/** Each guard without what merely says that the guards before it were false. */
function inTurn(guards: Term[]): Term[] {
  let earlier = TRUE;
  return guards.map((guard) => {
    const own = given(earlier, guard);
    earlier = and(earlier, not(own));
    return own;
  });
}

const isSameJump = (a: Jump, b: Jump): boolean => a.target === b.target && isSameValue(a.value, b.value);

export class Execution {
  readonly calls: Call[] = [];
  /** The offset of the code that is being followed. */
  at = 0;
  /** Whether all of the code was followed, and none of it can take more than linear time. */
  mustEnd = true;
  /** Calls a function value. The interpreter supplies it. */
  readonly invoke: (callee: Value, args: Value[]) => Value;
  /** Whether this is a module's top-level code, and not a hook. */
  readonly isLoading: boolean;
  #clock = 0;
  readonly #writes: Write[] = [];
  #isEnding = false;
  #path = TRUE;
  /** That no earlier item ended an enclosing loop. Calls leave it out, which makes them simpler and only more frequent. */
  #reached = TRUE;
  #loops: Loop[] = [];
  #open: OpenLoop[] = [];
  #jumps: Jump[] = [];
  readonly #unsettled = new Set<Lifetime>();
  readonly #forgotten = new Set<Lifetime>();
  readonly #covered = new Map<string, Term[]>();

  constructor(invoke: Execution['invoke'], isLoading: boolean) {
    this.invoke = invoke;
    this.isLoading = isLoading;
  }

  /** False after a jump, until its target. */
  get isRunning(): boolean {
    return this.#path !== FALSE;
  }

  step(at: number): void {
    this.at = at;
    if (++this.#clock > maxSteps) this.giveUp({ construct: 'a very long computation', hint: 'split the hook up' });
  }

  /** The function is called if `condition` holds here. What follows may assume that it does not. */
  callIf(condition: Term, obstacle?: Obstacle): void {
    const guard = and(this.#path, condition);
    const covered = this.#covered.get(condition.key) ?? [];
    if (guard !== FALSE && !covered.some((path) => given(this.#path, path) === TRUE)) {
      this.calls.push({ condition: someTurn(this.#loops, guard), obstacle, at: this.at });
      if (this.#loops.length === 0 || condition.free.has(this.#loops.at(-1)?.variable.value as string)) {
        this.#covered.set(condition.key, [...covered, this.#path]);
      }
    }
    if (given(this.#path, condition) !== TRUE) return;
    // The code after this point is not followed.
    this.mustEnd &&= this.#isEnding && !obstacle;
    throw stopped;
  }

  /** Runs `work` at a point where the hook is over, such as its result. */
  ending<T>(work: () => T): T {
    this.#isEnding = true;
    try {
      return work();
    } finally {
      this.#isEnding = false;
    }
  }

  /** The function is called whenever this point is reached. */
  giveUp(obstacle?: Obstacle): never {
    this.callIf(TRUE, obstacle);
    throw stopped;
  }

  /** Follows the arguments of `deny` or `warn`. If they are not plain, reaching them counts as the finding itself. */
  message(evaluate: () => void): void {
    const { length } = this.calls;
    const [at, covered] = [this.at, new Map(this.#covered)];
    const finished = this.#under(TRUE, () => evaluate() ?? true);
    if (finished && this.calls.length === length) return;
    this.calls.length = length;
    this.#covered.clear();
    for (const [key, paths] of covered) this.#covered.set(key, paths);
    this.at = at;
    this.giveUp();
  }

  branch(condition: Term, whenTrue: () => Value, whenFalse: () => Value = () => UNDEFINED): Value {
    if (condition.op === 'literal') return condition.value ? whenTrue() : whenFalse();
    const { length } = this.#jumps;
    const [yes, no] = [this.#under(condition, whenTrue), this.#under(not(condition), whenFalse)];
    this.#skipJumpsFrom(length);
    if (yes && no) return choice(condition, yes, no);
    if (!yes && !no) throw stopped;
    return (yes ?? no) as Value;
  }

  /** Applies an operation to each value that a choice can be. */
  each(value: Value, operation: (value: Exclude<Value, { kind: 'choice' }>) => Value): Value {
    if (value.kind !== 'choice') return operation(value);
    this.step(this.at);
    const { condition, whenTrue, whenFalse } = value;
    return this.branch(
      condition,
      () => this.each(whenTrue, operation),
      () => this.each(whenFalse, operation),
    );
  }

  jump(target: object, value: Value = UNDEFINED): Value {
    this.#jumps.push({ target, guard: this.#exactPath, value });
    this.#path = FALSE;
    return UNDEFINED;
  }

  /** Runs `body`, which may jump to its end. The result is the value of the jump that was taken, or else the body's. */
  block(body: (target: object) => Value): Value {
    const [target, { length }, entry] = [{}, this.#jumps, this.#exactPath];
    let fallsThrough = false;
    const result = this.#under(TRUE, () => {
      const value = body(target);
      fallsThrough = this.isRunning;
      return value;
    });
    const made = this.#jumps.splice(length);
    const own = made.filter((jump) => jump.target === target);
    this.#jumps.push(...made.filter((jump) => jump.target !== target));
    this.#skipJumpsFrom(length);
    const last = fallsThrough ? result : own.pop()?.value;
    if (!last && !result) throw stopped;
    const guards = inTurn(own.map(({ guard }) => given(entry, guard)));
    return own.reduceRight((rest, { value }, index) => choice(guards[index] as Term, value, rest), last ?? UNDEFINED);
  }

  /** Runs `body` for the items of a list. */
  loop(segments: Segment[], body: (item: Value, index: number) => void): void {
    const [{ length }, reached, entry] = [this.#jumps, this.#reached, this.#exactPath];
    const [startedAt, writesBefore] = [++this.#clock, this.#writes.length];
    for (const [index, segment] of segments.entries()) {
      const before = this.#jumps.length;
      const { loops, guard, value } = reopened(segment);
      if (loops.length > 0) this.#allTurns(loops, guard, () => body(value, index));
      else this.#under(guard, () => body(value, index));
      const jumps = this.#jumps.slice(before).map((jump) => given(and(entry, this.#reached), jump.guard));
      this.#reached = and(this.#reached, ...inTurn(jumps).map(not));
    }
    this.#reached = reached;
    if (segments.some(({ isInterleaved }) => isInterleaved)) {
      const writes = this.#writes.slice(writesBefore).filter(({ madeAt }) => madeAt < startedAt);
      this.#callIfOrderMatters(segments, writes, this.#jumps.slice(length));
    }
    this.#skipJumpsFrom(length);
  }

  newLifetime(): Lifetime {
    return {
      owner: this,
      depth: this.#loops.length,
      loop: this.#loops.at(-1),
      path: this.#exactPath,
      madeAt: this.#clock,
      readAt: 0,
    };
  }

  /** Call it before reading a variable or a collection. */
  read(lifetime: Lifetime, { expectsWrites = false } = {}): void {
    if (this.#unsettled.has(lifetime)) this.giveUp(changedInLoop);
    if (this.#forgotten.has(lifetime)) {
      this.giveUp({ construct: 'a list that is used after pop or shift', hint: 'use at or slice' });
    }
    if (lifetime.owner === this && !expectsWrites) lifetime.readAt = ++this.#clock;
  }

  /** From now on, a read of it calls the function. */
  forget(lifetime: Lifetime): void {
    this.#forgotten.add(lifetime);
  }

  /** Call it before a write. It tells in which turns, of the loops that began after the lifetime, the write happens. */
  write(lifetime: Lifetime, idempotent = false): Omit<Segment, 'value'> {
    if (lifetime.owner !== this || lifetime.loop !== this.#loops[lifetime.depth - 1]) {
      this.giveUp({ construct: 'a write to a shared value', hint: 'make a copy inside the hook, and change that' });
    }
    const open = this.#open.filter(({ depth }) => depth >= lifetime.depth);
    if (open[0] && lifetime.readAt > open[0].startedAt) this.giveUp(changedInLoop);
    const write = { loops: [...this.#loops], guard: this.#exactPath, madeAt: lifetime.madeAt, idempotent };
    for (const writes of [this.#writes, ...open.map((loop) => loop.writes)]) writes.push(write);
    if (open[0]) this.#unsettled.add(lifetime);
    open[0]?.onEnd.push(() => this.#unsettled.delete(lifetime));
    return this.turnsSince(lifetime);
  }

  /** The loops that began after the lifetime did, and the condition under which this point is reached in them. */
  turnsSince({ depth, path }: Lifetime): Omit<Segment, 'value'> {
    return { loops: this.#loops.slice(depth), guard: given(path, this.#exactPath) };
  }

  /** Runs `settle` once the loops that began after the lifetime have ended. There must be one. */
  afterLoops(lifetime: Lifetime, settle: () => void): void {
    this.#open.find(({ depth }) => depth >= lifetime.depth)?.onEnd.push(settle);
  }

  /** The first item of a segment, given that it has one. */
  firstOf(segment: Segment): Value {
    if (!dependsOn(segment.value, segment.loops)) return segment.value;
    if (segment.loops.some(({ range }) => range.op === 'keys')) {
      this.callIf(call('<', literal(1), sumOverTurns(segment.loops, segment.guard)));
    }
    let rest = segment;
    while (rest.loops.length > 0) rest = bindFirstLoop(rest, call('index', filteredRange(rest), 0));
    return rest.value;
  }

  get #exactPath(): Term {
    return and(this.#path, this.#reached);
  }

  /** Runs `work` on the paths where `condition` holds. Undefined if there is none, or the function is called on all. */
  #under<T>(condition: Term, work: () => T): T | undefined {
    const [path, reached] = [this.#path, this.#reached];
    this.#path = and(path, condition);
    try {
      return this.isRunning && given(path, not(condition)) !== TRUE ? work() : undefined;
    } catch (error) {
      if (error !== stopped) throw error;
      return undefined;
    } finally {
      [this.#path, this.#reached] = [path, reached];
    }
  }

  /** A loop was followed in an order that may not be the list's own. */
  #callIfOrderMatters(segments: Segment[], writes: Write[], jumps: Jump[]): void {
    const isUniform = jumps.every((jump) => isSameJump(jump, jumps[0] as Jump));
    const matters = or(
      ...writes.map(({ loops, guard }) => someTurn(loops.slice(this.#loops.length), guard)),
      ...(isUniform ? [] : jumps.map(({ guard }) => guard)),
    );
    const count = segments.map(({ loops, guard }) => sumOverTurns(loops, guard)).reduce((a, b) => call('+', a, b));
    this.#under(matters, () => this.callIf(call('<', 1, count)));
  }

  /** What follows runs only where none of the later jumps was taken. */
  #skipJumpsFrom(index: number): void {
    if (index === this.#jumps.length) return;
    const entry = this.#exactPath;
    this.#path = and(this.#path, ...inTurn(this.#jumps.slice(index).map(({ guard }) => given(entry, guard))).map(not));
  }

  #allTurns(loops: Loop[], guard: Term, body: () => void): void {
    const open: OpenLoop = { depth: this.#loops.length, startedAt: ++this.#clock, writes: [], onEnd: [] };
    const { length } = this.#jumps;
    // A loop that is not over part of the enclosing loop's item multiplies the work.
    for (const loop of loops) {
      const outer = this.#loops.at(-1)?.variable;
      this.mustEnd &&= !outer || !loop.range.free.isDisjointFrom(outer.free);
      this.#loops.push(loop);
    }
    this.#open.push(open);
    this.#under(guard, body);
    this.#open.pop();
    this.#loops.length = open.depth;
    const jumps = this.#jumps.splice(length);
    // Each is run even if another calls the function, as it may settle a variable that other paths go on to read.
    for (const settle of open.onEnd) this.#under(TRUE, settle);
    if (jumps.length > 0) this.#leaveLoop(loops, jumps, open);
  }

  /** Turns jumps in any turn into jumps from the first turn that has one. */
  #leaveLoop(loops: Loop[], jumps: Jump[], { writes }: OpenLoop): void {
    const [first, entry] = [jumps[0] as Jump, this.#exactPath];
    const guards = inTurn(jumps.map(({ guard }) => given(entry, guard)));
    const leaves = or(...guards);
    const taken = someTurn(loops, leaves);
    // A write was counted for every turn, which is wrong for the turns after a jump.
    const miscounted = writes.filter(({ guard, idempotent }) => !idempotent || given(entry, guard).key !== leaves.key);
    const writesTooMuch = or(
      ...miscounted.map((write) => someTurn(write.loops.slice(this.#loops.length), given(entry, write.guard))),
    );
    this.#under(taken, () => {
      this.callIf(writesTooMuch);
      const isUniform = jumps.every((jump) => isSameJump(jump, first));
      const ofFirstTurn = (value: Value): Value => this.firstOf({ loops, guard: leaves, value });
      for (const [index, { target, value }] of (isUniform ? [first] : jumps).entries()) {
        const isThisOne = isUniform ? undefined : ofFirstTurn({ kind: 'boolean', term: guards[index] as Term });
        this.branch(isThisOne?.kind === 'boolean' ? isThisOne.term : TRUE, () => this.jump(target, ofFirstTurn(value)));
      }
    });
  }
}
