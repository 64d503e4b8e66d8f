import type { HookEnvironment } from '../../hooks/context.ts';
import type { Backend } from '../../hooks/kube.ts';
import type { AnyKind, KubeObject, ObjectName } from '../../kube/objects.ts';

/** `written` is absent after a delete, and after a failure, which may have taken effect all the same. */
export type OnWrite = (kind: AnyKind, target: ObjectName, written?: KubeObject) => void;

/** An environment that reports each write of a hook, before the hook learns how it ended. */
export function reportingWrites(environment: HookEnvironment, onWrite: OnWrite): HookEnvironment {
  async function reported<T>(kind: AnyKind, target: ObjectName, writing: Promise<T>): Promise<T> {
    const result = await writing.catch(() => undefined);
    onWrite(kind, target, typeof result === 'object' ? (result as unknown as KubeObject) : undefined);
    return writing;
  }
  const wrap = (backend: Backend): Backend => ({
    resource: (kind) => backend.resource(kind),
    get: (kind, target) => backend.get(kind, target),
    list: (kind, options) => backend.list(kind, options),
    create: (object) => reported(object, object.metadata, backend.create(object)),
    apply: (object, options) => reported(object, object.metadata, backend.apply(object, options)),
    patch: (kind, target, patch) => reported(kind, target, backend.patch(kind, target, patch)),
    update: (kind, target, edit) => reported(kind, target, backend.update(kind, target, edit)),
    delete: (kind, target) => reported(kind, target, backend.delete(kind, target)),
  });
  return { ...environment, backend: async (scope) => wrap(await environment.backend(scope)) };
}
