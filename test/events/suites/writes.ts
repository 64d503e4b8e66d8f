import { expect, test } from 'vitest';
import { guardedKube } from '../../../lib/hooks/kube.ts';
import { ownedBy, setCondition } from '../../../lib/index.ts';
import { ConfigMap, Namespace } from '../../../lib/kube/kinds.ts';
import { configMap, createNamespace } from '../../support/objects.ts';
import { stopClock } from '../operator.ts';
import { withKind } from './latest.ts';

export function writes(cluster) {
  async function writing() {
    const made = await withKind(cluster);
    const fieldManager = 'hook';
    const kube = guardedKube(
      { writes: [made.kind, ConfigMap, Namespace] },
      () => cluster.proxy.client.with({ fieldManager }),
      { fieldManager },
    );
    await made.create();
    return { ...made, kube, read: () => kube.get(made.kind, made.target) };
  }
  const condition = (type, status) => ({ type, status });
  const summary = ({ status }) => status.conditions.map(({ type, status }) => `${type}=${status}`);

  test('keeps the conditions that another controller added or changed meanwhile', async () => {
    const { kind, kube, read, patch, get } = await writing();
    await patch({ status: { conditions: [condition('Theirs', 'False'), condition('Dropped', 'True')] } }, 'status');
    const seen = await read();
    await patch({ status: { conditions: [condition('Theirs', 'True'), condition('New', 'True')] } }, 'status');
    const report = (status) =>
      kube.patchStatus(kind, seen.metadata, {
        conditions: setCondition(seen, { type: 'Ready', status, reason: 'Why' }),
      });
    await report('True');
    expect(summary(await get())).toEqual(['Theirs=True', 'New=True', 'Ready=True']);
    await report('False');
    await kube.patchStatus(
      kind,
      { name: 'a', namespace: seen.metadata.namespace },
      { conditions: [condition('Own', 'True')] },
    );
    expect(summary(await get())).toEqual(['Theirs=True', 'New=True', 'Ready=False', 'Own=True']);
  });

  test('keeps them for a target that is only a name, and replaces a list of another shape whole', async () => {
    const { kind, kube, read, patch, get, target } = await writing();
    await patch({ status: { conditions: [condition('Theirs', 'False')] } }, 'status');
    const { status } = await read();
    await patch({ status: { conditions: [condition('Theirs', 'True')] } }, 'status');
    await kube.patchStatus(kind, target, { conditions: [...status.conditions, condition('Own', 'True')] });
    expect(summary(await get())).toEqual(['Theirs=True', 'Own=True']);
    const conditions = [{ name: 'a' }, { name: 'b' }];
    expect((await kube.patchStatus(kind, target, { conditions })).status).toEqual({ conditions });
  });

  test('keeps every condition when several controllers write at once', async () => {
    const { kind, kube, read, get } = await writing();
    const seen = await read();
    await Promise.all(
      [...'ABCD'].map((type) => kube.patchStatus(kind, seen.metadata, { conditions: [condition(type, 'True')] })),
    );
    expect(summary(await get()).sort()).toEqual(['A=True', 'B=True', 'C=True', 'D=True']);
  });

  test('changes lastTransitionTime only with the status, and can set a condition back in one call', async () => {
    const { kind, kube, read, patch, get } = await writing();
    const pass = stopClock(new Date('2027-01-01T00:00:00Z'));
    const report = (object, status, reason) =>
      kube.patchStatus(kind, object.metadata, { conditions: setCondition(object, { type: 'Ready', status, reason }) });
    await report(await read(), 'True', 'First');
    pass(60);
    await patch({ spec: { step: 1 } });
    await report(await read(), 'True', 'Second');
    const kept = {
      type: 'Ready',
      status: 'True',
      reason: 'Second',
      message: '',
      observedGeneration: 2,
      lastTransitionTime: '2027-01-01T00:00:00Z',
    };
    expect((await get()).status.conditions).toEqual([kept]);
    const seen = await read();
    await report(seen, 'False', 'Busy');
    expect((await get()).status.conditions).toMatchObject([{ lastTransitionTime: '2027-01-01T00:01:00Z' }]);
    await kube.patchStatus(kind, seen.metadata, { conditions: [kept] });
    expect((await get()).status.conditions).toEqual([kept]);
  });

  test('never lands on a new object of the same name', async () => {
    const { kind, kube, read, target, create, get } = await writing();
    const { metadata } = await read();
    await cluster.client.delete(kind, target);
    const recreated = await create();
    for (const write of [
      () => kube.patchStatus(kind, metadata, { id: 'old' }),
      () => kube.patchStatus(kind, metadata, { conditions: [condition('Ready', 'True')] }),
      () => kube.patch(kind, metadata, { spec: { step: 9 } }),
      () => kube.patch(kind, metadata, [{ op: 'replace', path: '/spec/step', value: 9 }]),
      () => kube.patch(kind, { ...metadata, subresource: 'status' }, { status: { id: 'old' } }),
      () => kube.update(kind, metadata, (live) => ({ ...live, spec: { step: 9 } })),
      () => kube.delete(kind, metadata),
    ]) {
      await expect(write()).rejects.toThrow();
      expect(await get()).toEqual(recreated);
    }
  });

  test('refuses an owner in another namespace, by any kind of write', async () => {
    const { kube, read } = await writing();
    const ownerReferences = [{ ...ownedBy(await read()), blockOwnerDeletion: true }];
    const namespace = await createNamespace(cluster.client);
    const { metadata } = await kube.create(configMap('there', namespace));
    for (const write of [
      () => kube.apply(configMap('x', namespace, {}, { ownerReferences })),
      () => kube.create(configMap('x', namespace, {}, { ownerReferences })),
      () => kube.apply({ ...Namespace, metadata: { name: 'x', ownerReferences } }),
      () => kube.patch(ConfigMap, metadata, { metadata: { ownerReferences } }),
      () => kube.patch(ConfigMap, metadata, [{ op: 'add', path: '/metadata/ownerReferences', value: ownerReferences }]),
      () => kube.update(ConfigMap, metadata, (live) => void Object.assign(live.metadata, { ownerReferences })),
    ]) {
      await expect(write()).rejects.toThrow(/\/a cannot own .*only in the same namespace/);
    }
  });

  test("refuses to take over someone else's object, unless asked to adopt it", async () => {
    const { op, kube, read, create } = await writing();
    const owned = (name, owner) => configMap(name, op.namespace, { by: 'hook' }, { ownerReferences: [ownedBy(owner)] });
    const [a, b] = [await read(), await create('b')];
    const theirs = await op.put('theirs', { by: 'them' });
    await expect(kube.apply(owned('theirs', a))).rejects.toThrow(
      /theirs exists, and does not belong to .* a; .*adopt: true/,
    );
    expect(await op.get('theirs')).toEqual(theirs);
    expect((await kube.apply(owned('theirs', a), { adopt: true })).data).toEqual({ by: 'hook' });

    await kube.apply(owned('shared', a));
    await kube.apply(owned('shared', a));
    await expect(kube.apply(owned('shared', b))).rejects.toThrow('does not belong to');
  });

  test('refuses an object that someone else creates between its read and its write', async () => {
    const { op, kube, read } = await writing();
    const object = configMap('raced', op.namespace, { by: 'hook' }, { ownerReferences: [ownedBy(await read())] });
    cluster.proxy.fault = async ({ method }) => void (method === 'PATCH' && (await op.put('raced', { by: 'them' })));
    await expect(kube.apply(object)).rejects.toThrow('does not belong to');
    expect((await op.get('raced')).data).toEqual({ by: 'them' });
  });

  test('creates by generateName, and fails for a name that is taken', async () => {
    const { op, kube } = await writing();
    const { metadata } = await kube.create({
      ...ConfigMap,
      metadata: { generateName: 'job-', namespace: op.namespace },
    });
    expect(metadata.name).toMatch(/^job-/);
    await expect(kube.create(configMap(metadata.name, op.namespace))).rejects.toMatchObject({
      reason: 'AlreadyExists',
    });
  });
}
