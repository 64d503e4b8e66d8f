import pDebounce from 'p-debounce';
import type { WatchHook } from '../../hooks/events.ts';
import { hasCode } from '../../kube/errors.ts';
import type { AnyKind } from '../../kube/objects.ts';
import type { Run } from '../../kube/run.ts';
import { finalizerOf } from '../finalizers.ts';
import { roleHoldOf, setRoleHold } from '../role-holds.ts';
import type { Checkpoint } from './checkpoint.ts';

/** Keeps one hook's hold on the function's Role in each of its namespaces for as long as it has objects there. */
export class RoleHolds {
  readonly #syncs: Map<string, () => Promise<void>>;
  readonly #held = new Map<string, boolean>();

  /** Undefined for a hook whose permissions are cluster-wide, or that has no finalizer. */
  static of(run: Run, hook: WatchHook, checkpoint: Checkpoint): RoleHolds | undefined {
    const [finalizer, { namespaces }] = [finalizerOf(run.settings.name, hook), hook.options];
    const hasObjects = (namespace: string): boolean => checkpoint.hasEntriesIn(namespace);
    return finalizer && namespaces
      ? new RoleHolds(run, { finalizer, kind: hook.kind, namespaces }, hasObjects)
      : undefined;
  }

  private constructor(
    run: Run,
    use: { finalizer: string; kind: AnyKind; namespaces: string[] },
    hasObjects: (namespace: string) => boolean,
  ) {
    const hold = roleHoldOf(use.finalizer, use.kind);
    const sync = async (namespace: string): Promise<void> => {
      const held = hasObjects(namespace);
      if (this.#held.get(namespace) === held) return;
      this.#held.delete(namespace);
      await setRoleHold(run, hold, namespace, held).catch((error) => {
        // RBAC rules from an earlier release do not allow it. The hook works all the same.
        if (!hasCode(error, 403)) throw error;
        run.log.warn(
          `deleting the namespace ${namespace} may get stuck on the finalizer ${use.finalizer}; run "podless install"`,
        );
      });
      this.#held.set(namespace, held);
    };
    // The writes for one namespace run in turn, so that a release cannot overtake a later hold.
    this.#syncs = new Map(use.namespaces.map((name) => [name, pDebounce.promise(() => sync(name), { after: true })]));
  }

  /** Call it once an object has an entry, and before it gets the finalizer. */
  async hold(namespace = ''): Promise<void> {
    if (!this.#held.get(namespace)) await this.#syncs.get(namespace)?.();
  }

  async syncAll(): Promise<void> {
    await Promise.all([...this.#syncs.values()].map((sync) => sync()));
  }

  /** A namespace may have been created again, with a new Role. */
  forget(): void {
    this.#held.clear();
  }
}
