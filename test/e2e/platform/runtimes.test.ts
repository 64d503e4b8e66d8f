import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { podless } from '../../support/cli.ts';
import { useCluster } from '../../support/cluster.ts';
import { createNamespace, uniqueName } from '../../support/objects.ts';
import { startProxy } from '../../support/proxy.ts';
import { deployStack } from '../../support/stack.ts';
import { apiVersion, binding, cluster, environment, platform, repo, runtime } from './objects.ts';

const api = useCluster();
let proxy;
let stack;

const patience = { timeout: 60_000 };
const kindOf = ({ kind }) => ({ apiVersion, kind });
const put = (object) => api.client.apply(object, { force: true });
const remove = (object) => api.client.delete(kindOf(object), object.metadata);
const setStatus = (object, status) =>
  api.client.patch(kindOf(object), { ...object.metadata, subresource: 'status' }, { status });

/** `allow`, or the hook's own message. */
const verdict = (request) =>
  request.then(
    () => 'allow',
    ({ message }) => /denied the request: \w+: (.*)/s.exec(message)?.[1] ?? message,
  );

/** Stores an object that the rules would refuse, as one from before them, or from a race. */
async function smuggle(object) {
  const label = (value) =>
    api.client.patch(
      { apiVersion: 'v1', kind: 'Namespace' },
      { name: object.metadata.namespace },
      { metadata: { labels: { unguarded: value } } },
    );
  await label('true');
  await vi.waitFor(() => put(object), patience);
  await label(null);
  const invalid = runtime(object.metadata.namespace, 'none', { name: 'probe', product: 'none' });
  await vi.waitUntil(
    async () => /product must be/.test(await verdict(api.client.with({ dryRun: true }).apply(invalid))),
    patience,
  );
}

async function deployed(object, status = {}) {
  await put(object);
  const { manifestSource, destination } = object.spec;
  await setStatus(object, {
    deployHistory: { manifestSource, destination, source: 'https://git.example/r' },
    ...status,
  });
}

async function terminating(object) {
  await put({ ...object, metadata: { ...object.metadata, finalizers: ['example.com/hold'] } });
  await remove(object);
}

/** Cluster c; products p and q, each with an Environment e on c; repos r of p and s of q, both of project a. */
async function base(clusterSpec = {}) {
  const [p, q] = await Promise.all(['p', 'q'].map((name) => createNamespace(api.client, uniqueName(name))));
  const [c, r, s] = ['c', 'r', 's'].map(uniqueName);
  await Promise.all(
    [cluster(c, clusterSpec), environment(p, 'e', c), environment(q, 'e', c), repo(p, r), repo(q, s)].map(put),
  );
  return { p, q, c, r, s };
}

beforeAll(async () => {
  proxy = await startProxy(api);
  stack = await deployStack(platform, proxy, ['validate', 'mutate', 'convert', 'reconcile', 'audit']);
  await stack.invoke('reconcile');
  const kind = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
  for (const { metadata } of await api.client.list(kind)) {
    await api.client.update(kind, metadata, ({ webhooks }) => {
      for (const { namespaceSelector } of webhooks) {
        namespaceSelector.matchExpressions = [
          ...(namespaceSelector.matchExpressions ?? []),
          { key: 'unguarded', operator: 'DoesNotExist' },
        ];
      }
    });
  }
  await smuggle(environment(await createNamespace(api.client), 'e', 'none'));
});
afterEach(() => proxy.reset());
afterAll(() => Promise.all([stack?.stop(), proxy?.stop()]));

const illegal = (r, ...projects) =>
  `no permission project reference found [${projects.map((name) => `project ${name} is illegal: not permitted to use code repo ${r}`).join(' ')}]`;
const duplicate = 'can not deploy same repo to the same destination';
const taken = (names) => `namespaces [${names}] is used by other product`;

describe('access to a repo', () => {
  test("the repo's own project is allowed, and each other one is named", async () => {
    const { p, r } = await base();
    expect(await verdict(put(runtime(p, r, { projectsRef: ['fake', 'a', 'x'] })))).toBe(illegal(r, 'fake', 'x'));
    expect(await verdict(put(runtime(p, r)))).toBe('allow');
  });

  test.each([[['b']], [undefined]])('a binding for the projects %j lets project b in', async (projects) => {
    const { p, r } = await base();
    await put(binding(p, r, p, projects));
    expect(await verdict(put(runtime(p, r, { projectsRef: ['b'] })))).toBe('allow');
  });

  test('a terminating binding or repo gives no access', async () => {
    const { p, q, r, s } = await base();
    await Promise.all([terminating(binding(p, r, p, ['b'])), terminating(repo(q, s))]);
    expect(await verdict(put(runtime(p, r, { projectsRef: ['b'] })))).toBe(illegal(r, 'b'));
    expect(await verdict(put(runtime(q, s)))).toBe(illegal(s, 'a'));
  });

  test('a repo must exist exactly once', async () => {
    const { p, q, r } = await base();
    await put(repo(q, r));
    expect(await verdict(put(runtime(p, 'gone')))).toBe('returned 0 results based on coderepo name gone');
    expect(await verdict(put(runtime(p, r)))).toBe(`returned 2 results based on coderepo name ${r}`);
    expect(await verdict(put(runtime(p, r, { manifestSource: undefined })))).toBe(
      'returned 0 results based on coderepo name ',
    );
  });

  test("another product gets in by the owner's grant, not by naming its project or granting itself", async () => {
    const { p, q, r } = await base();
    expect(await verdict(put(runtime(q, r)))).toBe(illegal(r, 'a'));
    await put(binding(q, r, q));
    expect(await verdict(put(runtime(q, r, { projectsRef: ['z'] })))).toBe(illegal(r, 'z'));
    await put(binding(p, r, q, ['z']));
    expect(await verdict(put(runtime(q, r, { projectsRef: ['z'] })))).toBe('allow');
  });

  test('with no projects, it takes the same product or a product-wide binding', async () => {
    const { p, q, r } = await base();
    const foreign = runtime(q, r, { projectsRef: [], namespaces: ['m'] });
    await put(binding(p, r, q, ['z']));
    expect(await verdict(put(foreign))).toBe(`not permitted to use code repo ${r}`);
    expect(await verdict(put(runtime(p, r, { projectsRef: [] })))).toBe('allow');
    await put(binding(p, r, q));
    expect(await verdict(put(foreign))).toBe('allow');
  });

  test('a runtime cannot pose as another product, or as none', async () => {
    const { p, q, r } = await base();
    for (const product of [p, undefined]) {
      expect(await verdict(put(runtime(q, r, { product })))).toBe(`product must be the runtime's namespace, ${q}`);
    }
  });
});

describe('placement', () => {
  test.each([{ usage: 'host' }, { workerType: 'pipeline' }])('a cluster with %j is refused', async (spec) => {
    const { p, r } = await base(spec);
    expect(await verdict(put(runtime(p, r)))).toBe('cluster is not a deployment cluster');
  });

  test('a missing Environment or Cluster is named', async () => {
    const { p, r } = await base();
    await put(environment(p, 'lost', 'gone'));
    expect(await verdict(put(runtime(p, r, { env: 'x' })))).toBe(
      'get cluster by runtime failed: environments.nautes.resource.nautes.io "x" not found',
    );
    expect(await verdict(put(runtime(p, r, { env: 'lost' })))).toBe(
      'get cluster by runtime failed: returned 0 results based on cluster name gone',
    );
  });

  test("a component's namespace is refused", async () => {
    const { p, r } = await base();
    expect(await verdict(put(runtime(p, r, { namespaces: ['n', 'argocd'] })))).toBe(
      'deployment runtime can not use component namespace argocd',
    );
  });

  test('a duplicate is refused; another path may share the namespace', async () => {
    const { p, r } = await base();
    await put(runtime(p, r));
    expect(await verdict(put(runtime(p, r, { name: 'twin', namespaces: ['m'] })))).toBe(duplicate);
    expect(await verdict(put(runtime(p, r, { name: 'twin', path: 'other' })))).toBe('allow');
  });

  test("another product's namespaces are refused, sorted and once each, even beside a dangling runtime", async () => {
    const { p, q, r, s } = await base();
    await put(runtime(q, s, { namespaces: ['n', 'm'] }));
    await put(runtime(q, s, { name: 'api', path: 'api' }));
    const ours = runtime(p, r, { namespaces: ['n', 'free', 'm', 'n'] });
    expect(await verdict(put(ours))).toBe(taken('m|n'));
    await smuggle(runtime(q, s, { name: 'dangling', env: 'gone', namespaces: ['free'] }));
    expect(await verdict(put(ours))).toBe(taken('m|n'));
  });

  test('a dangling runtime holds its namespaces on the cluster that it deployed to', async () => {
    const { p, q, c, r, s } = await base();
    const dangling = runtime(q, s, { env: 'gone' });
    await smuggle(dangling);
    await setStatus(dangling, { cluster: c });
    expect(await verdict(put(runtime(p, r)))).toBe(taken('n'));
  });

  test('the same namespace on another cluster is free', async () => {
    const [here, there] = [await base(), await base()];
    await put(runtime(there.p, there.r));
    expect(await verdict(put(runtime(here.p, here.r)))).toBe('allow');
  });
});

describe('updates', () => {
  test('a later duplicate blocks a runtime only until that is deployed', async () => {
    const { p, r } = await base();
    await put(binding(p, r, p));
    await put(runtime(p, r));
    await smuggle(runtime(p, r, { name: 'twin' }));
    const edited = runtime(p, r, { projectsRef: ['a', 'b'] });
    expect(await verdict(put(edited))).toBe(duplicate);
    await deployed(runtime(p, r));
    expect(await verdict(put(edited))).toBe('allow');
  });

  test('finalizers come and go on an invalid runtime, with no read', async () => {
    const { p } = await base();
    const invalid = runtime(p, 'gone');
    await smuggle(invalid);
    proxy.reset();
    for (const finalizers of [['example.com/hold'], null]) {
      expect(await verdict(api.client.patch(kindOf(invalid), invalid.metadata, { metadata: { finalizers } }))).toBe(
        'allow',
      );
    }
    expect(proxy.requests).toEqual([]);
  });

  test('a deployed runtime keeps its environment and product, and what it adds is checked', async () => {
    const { p, q, r, s } = await base();
    await put(runtime(q, s, { namespaces: ['theirs'] }));
    await deployed(runtime(p, r));
    const edit = (change) => verdict(put(runtime(p, r, change)));
    expect(await edit({ env: 'other' })).toBe('the deployed environment cannot be changed');
    expect(await edit({ product: q })).toBe('the deployed product cannot be changed');
    expect(await edit({ namespaces: ['n', 'argocd'] })).toBe(
      'deployment runtime can not use component namespace argocd',
    );
    expect(await edit({ namespaces: ['n', 'theirs'] })).toBe(taken('theirs'));
    expect(await edit({ projectsRef: ['fake'] })).toBe(illegal(r, 'fake'));
    expect(await edit({ namespaces: ['n', 'free'] })).toBe('allow');
  });
});

describe('guards', () => {
  const referenced = (noun, entries, action = 'be deleted') =>
    `${noun} referenced by [${entries}], not allowed to ${action}`;

  test('what a runtime uses can be deleted only after it, though it was never deployed', async () => {
    const { p, c, r } = await base();
    const used = [cluster(c), environment(p, 'e', c), repo(p, r)];
    await put(runtime(p, r));
    expect(await Promise.all(used.map((object) => verdict(remove(object))))).toEqual([
      referenced('cluster', `deploymentRuntime/${p}/web`),
      referenced('environment', 'deploymentRuntime/web'),
      referenced('coderepo', 'deploymentRuntime/web'),
    ]);
    expect(await verdict(remove(runtime(p, r)))).toBe('allow');
    expect(await Promise.all(used.map((object) => verdict(remove(object))))).toEqual(['allow', 'allow', 'allow']);
  });

  test('a cluster is held by those that it hosts, and by runtimes whose status names it', async () => {
    const { p, r } = await base();
    await Promise.all([
      put(cluster('host')),
      put(cluster('guest', { hostCluster: 'host' })),
      deployed(runtime(p, r), { cluster: 'host' }),
    ]);
    expect(await verdict(remove(cluster('host')))).toBe(
      referenced('cluster', `cluster/guest|deploymentRuntime/${p}/web`),
    );
  });

  test('deleting a whole collection is guarded too', async () => {
    const { p, r } = await base();
    await put(runtime(p, r));
    const request = api.client.api.request({
      method: 'DELETE',
      path: `/apis/${apiVersion}/namespaces/${p}/environments`,
    });
    expect(await verdict(request)).toBe(referenced('environment', 'deploymentRuntime/web'));
  });

  test("a repo is held by another product's runtime; a namesake or one with no product can go", async () => {
    const { p, q, r } = await base();
    await put(binding(p, r, q));
    await put(runtime(q, r));
    const strays = [repo('default', r), repo(p, 'orphan', { product: undefined })];
    await Promise.all(strays.map(put));
    expect(await verdict(remove(repo(p, r)))).toBe(referenced('coderepo', 'deploymentRuntime/web'));
    expect(await Promise.all(strays.map((stray) => verdict(remove(stray))))).toEqual(['allow', 'allow']);
  });

  test('an Environment moves to another cluster only while unused', async () => {
    const { p, q, r } = await base();
    await put(runtime(p, r));
    expect(await verdict(put(environment(p, 'e', 'other')))).toBe(
      referenced('environment', 'deploymentRuntime/web', 'change cluster'),
    );
    expect(await verdict(put(environment(q, 'e', 'other')))).toBe('allow');
  });
});

describe('reads', () => {
  test('a review reads each kind once, all at the same time', async () => {
    const { p, r } = await base();
    const allAsked = Promise.withResolvers();
    proxy.reset();
    // No read is answered until all five have been made.
    proxy.fault = () => {
      if (proxy.requests.length === 5) allAsked.resolve(undefined);
      return allAsked.promise;
    };
    expect(await verdict(api.client.create(runtime(p, r)))).toBe('allow');
    const read = proxy.requests.map(({ url }) => /\/(\w+)\?/.exec(url)[1]);
    expect(read.sort()).toEqual(['clusters', 'coderepobindings', 'coderepoes', 'deploymentruntimes', 'environments']);
  });

  test.each([
    ['environments', 'get cluster by runtime failed: '],
    ['clusters', 'get cluster by runtime failed: '],
    ['deploymentruntimes', 'list deployment runtimes failed: '],
    ['coderepoes', ''],
    ['coderepobindings', ''],
  ])('a failed read of %s denies, with its cause', async (plural, prefix) => {
    const { p, r } = await base();
    proxy.inject(({ url }) => url.includes(`/${plural}?`), { code: 403 }, 10);
    expect(await verdict(put(runtime(p, r)))).toBe(`${prefix}injected 403`);
  });

  test('a failed read keeps an object from being deleted', async () => {
    const { p, c, r } = await base();
    proxy.inject(({ url }) => url.includes('/deploymentruntimes?'), { code: 403 }, 10);
    expect(await verdict(remove(cluster(c)))).toBe('get dependent resources failed: injected 403');
    expect(await verdict(remove(repo(p, r)))).toBe('get dependent resources failed: injected 403');
    expect(await verdict(remove(environment(p, 'e', c)))).toBe('injected 403');
  });
});

test('an audit flags the later of two runtimes that raced, and one that raced a deletion', async () => {
  const { p, q, r, s } = await base();
  await deployed(runtime(p, r, { name: 'first' }));
  for (const loser of [runtime(p, r, { name: 'second' }), runtime(q, s, { name: 'third' })]) {
    await smuggle(loser);
    await deployed(loser);
  }
  await smuggle(runtime(p, 'deleted', { name: 'stranded' }));
  const expected = [
    ['second', duplicate],
    ['stranded', 'returned 0 results based on coderepo name deleted'],
    ['third', taken('n')],
  ];
  const ours = (findings) =>
    findings.filter(({ namespace }) => [p, q].includes(namespace)).map(({ name, message }) => [name, message]);
  const { code, stdout } = await podless(['audit', '--project', platform, '--kubeconfig', api.kubeconfig, '--json']);
  expect([code, ours(JSON.parse(stdout).findings)]).toEqual([1, expected]);

  await stack.invoke('audit');
  const logged = () => stack.lines.filter((line) => line.includes('"audit":')).map((line) => JSON.parse(line));
  await expect.poll(() => ours(logged())).toEqual(expected);
});
