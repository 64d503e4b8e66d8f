/** Random objects of three kinds, and the expressions by which a random hook may read each kind. */
import { keys, numbers, oddNumbers, oddTexts, plainTexts } from './random.ts';

function valuesFrom(random) {
  const { chance, pick, upTo } = random;
  const text = () => {
    if (chance(0.002)) return pick(plainTexts).repeat(pick([300, 20_000]));
    return pick(chance(0.35) ? oddTexts : plainTexts);
  };
  const list = (make) =>
    chance(0.004) ? Array.from({ length: pick([150, 1500]) }, (_, at) => make(at)) : upTo(3, make);
  const map = (make, pool = keys) => Object.fromEntries(upTo(4, () => [pick(pool), make()]));
  const maybe = (make, share = 0.75) => (chance(share) ? make() : undefined);
  const flag = () => chance(0.5);
  const metadata = () => ({
    labels: maybe(() => map(() => pick(['', ...plainTexts]))),
    annotations: maybe(() => map(text)),
  });
  return { text, list, map, maybe, flag, metadata };
}

function widget(random) {
  const { chance, pick } = random;
  const { text, list, map, flag, metadata } = valuesFrom(random);
  const number = () => pick(chance(0.2) ? oddNumbers : numbers);
  const misfits = [text, number, flag, () => [], () => ({}), () => [text()], () => ({ length: number(), 0: text() })];
  /** With no schema, any field may be absent, null or of another type. */
  const loose = (make) => {
    if (chance(0.86)) return make();
    return chance(0.4) ? undefined : chance(0.3) ? null : pick(misfits)();
  };
  const texts = () => loose(() => list(() => (chance(0.95) ? text() : (loose(number) ?? null))));
  const item = () => ({
    name: loose(text),
    size: loose(number),
    on: loose(flag),
    tags: loose(() => random.upTo(2, text)),
  });
  const spec = () => ({
    ...{ a: loose(text), b: loose(text), n: loose(number), m: loose(number), on: loose(flag) },
    nested: loose(() => ({ a: loose(text), on: loose(flag) })),
    names: texts(),
    items: loose(() => list(() => (chance(0.97) ? item() : null))),
    map: loose(() => map(() => loose(text), [...keys, '__proto__', '', 'é'])),
  });
  return {
    apiVersion: 'example.com/v1',
    kind: 'Widget',
    metadata: metadata(),
    spec: chance(0.97) ? spec() : loose(spec),
  };
}

function configMap(random) {
  const { text, map, maybe, metadata } = valuesFrom(random);
  const data = maybe(() => map(text, [...keys, '__proto__']), 0.9);
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: metadata(), data, immutable: maybe(() => false, 0.3) };
}

function pod(random) {
  const { chance, pick, upTo } = random;
  const { text, list, map, maybe, flag, metadata } = valuesFrom(random);
  const container = (name) => ({
    name,
    // Validation would refuse some of these, but mutators see an object before that.
    image: chance(0.05) ? text() : pick([...plainTexts, 'a:1', 'a/b/c', 'a@b', 'a😀', '\u212a']),
    workingDir: maybe(text),
    args: maybe(() => list(text)),
    env: maybe(() => list(() => ({ name: pick(plainTexts.slice(0, 8)), value: maybe(text) })), 0.5),
    stdin: maybe(flag),
    securityContext: maybe(() => ({
      runAsNonRoot: maybe(flag),
      runAsUser: maybe(() => pick([0, 1, 2, 10])),
      capabilities: maybe(() => ({ drop: maybe(() => upTo(2, text)) })),
    })),
    resources: maybe(() => ({ limits: { cpu: pick(['1', '2', '500m', '1e3']) } }), 0.5),
  });
  const spec = {
    containers: chance(0.02) ? undefined : ['a', 'b', 'ab'].slice(0, 1 + random.below(3)).map(container),
    initContainers: maybe(() => ['web'].map(container), 0.3),
    hostPID: maybe(flag),
    automountServiceAccountToken: maybe(flag),
    hostname: maybe(() => pick(['a', 'web', '1'])),
    nodeSelector: maybe(() => map(() => pick(plainTexts))),
    terminationGracePeriodSeconds: maybe(() => pick([0, 1, 2, 10, 2n ** 53n + 1n, 2n ** 63n - 1n])),
  };
  return { apiVersion: 'v1', kind: 'Pod', metadata: metadata(), spec };
}

/** `O` stands for the object or the old object, and `c` for an item of `items`. */
const common = {
  text: ['O.metadata.labels?.#name', 'O.metadata.annotations?.[#key]', 'O.metadata.name'],
  map: ['O.metadata.labels', 'O.metadata.annotations'],
};

export const kinds = [
  {
    kind: "{ apiVersion: 'example.com/v1', kind: 'Widget' }",
    make: widget,
    text: [
      'O.spec?.a',
      'O.spec.a',
      'O.spec?.b',
      'O.spec?.nested?.a',
      'O.spec.nested.a',
      'O.spec?.map?.[#key]',
      ...common.text,
    ],
    number: ['O.spec?.n', 'O.spec.m'],
    flag: ['O.spec?.on', 'O.spec?.nested?.on'],
    texts: ['O.spec?.names', 'O.spec.names'],
    items: ['O.spec?.items', 'O.spec.items'],
    map: ['O.spec?.map', 'O.spec.map', ...common.map],
    ofItem: { text: ['c.name', 'c?.name'], number: ['c.size'], flag: ['c.on'], texts: ['c.tags'] },
    editable: ['object.spec.a', 'object.spec.n', 'object.spec.on', 'object.spec.nested.a', 'object.spec.map[#key]'],
  },
  {
    kind: 'kinds.Pod',
    make: pod,
    text: ['O.spec?.hostname', 'O.spec.containers[0].image', 'O.spec.containers[1]?.workingDir', ...common.text],
    number: [
      'O.spec?.terminationGracePeriodSeconds',
      'O.spec.priority',
      'O.spec.containers[0]?.securityContext?.runAsUser',
    ],
    flag: ['O.spec?.hostPID', 'O.spec.automountServiceAccountToken', 'O.spec.enableServiceLinks'],
    texts: ['O.spec.containers[0].args', 'O.metadata.finalizers'],
    items: ['O.spec.containers', 'O.spec?.initContainers', 'O.spec.ephemeralContainers', 'containersOf(O)'],
    map: ['O.spec?.nodeSelector', ...common.map],
    ofItem: {
      text: [
        'c.image',
        'c.name',
        'c.workingDir',
        'c.resources?.limits?.cpu',
        'c.resources.requests?.cpu',
        'c.imagePullPolicy',
        'c.env?.[0]?.value',
      ],
      number: ['c.securityContext?.runAsUser', 'c.securityContext.runAsUser'],
      flag: ['c.stdin', 'c.securityContext?.runAsNonRoot'],
      texts: ['c.args', 'c.securityContext?.capabilities?.drop', 'c.env?.map((e) => e.name)'],
    },
    editable: [
      'object.spec.hostname',
      'object.spec.automountServiceAccountToken',
      'object.spec.containers[0].workingDir',
    ],
  },
  {
    kind: 'kinds.ConfigMap',
    make: configMap,
    text: ['O.data?.#name', 'O.data.#name', 'O.data?.[#key]', ...common.text],
    number: ['Object.keys(O.data ?? {}).length', 'O.metadata.generation'],
    flag: ['O.immutable'],
    texts: ['O.metadata.finalizers', 'Object.values(O.data ?? {})'],
    items: ['Object.entries(O.data ?? {}).map(([name, value]) => ({ name, value }))'],
    map: ['O.data', ...common.map],
    ofItem: { text: ['c.name', 'c.value'], number: ['c.value.length'], flag: ['c.on'], texts: ["c.value.split(',')"] },
    editable: ['object.data.a', 'object.data[#key]', 'object.immutable'],
  },
];
