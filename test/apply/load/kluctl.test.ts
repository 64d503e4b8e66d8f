import { describe, expect, test } from 'vitest';
import { objectsOf } from '../../../lib/apply/plan.ts';
import { InputError } from '../../../lib/core/errors.ts';
import { bare, load, namesIn, objectsIn } from './support.ts';

const map = (name, value) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\ndata:\n  v: |-\n    ${value}\n`;
const variables = { a: { b: 1, list: ['x', 'y'], none: null }, text: 'say "hi" <b>', yes: true };
const withTemplate = (template, more = {}) => ({
  'deployment.yaml': { vars: [{ values: variables }], deployments: [{ path: 'app' }] },
  'app/a.yaml': map('a', template),
  ...more,
});
const valuesIn = async (...args) => (await objectsIn(...args)).map(({ data }) => data.v);

describe('Jinja', () => {
  const files = {
    'lib/macros.yaml': '{% macro twice(x) %}{{ x }}{{ x }}{% endmacro %}\n',
    'lib/outer.j2': '[{% include "./inner.j2" %}]\n',
    'lib/inner.j2': '{{ text }}\n',
    'lib/bytes': Buffer.from([0, 255]),
  };

  test.each([
    ['{{ text }} {{ a.list[1] }} {{ a["b"] + 1 }} {{ text.upper() }}', 'say "hi" <b> y 2 SAY "HI" <B>'],
    ['{% for k, v in {"p": a.b}.items() if v == 1 %}{{ k }}{{ loop.index }}{% endfor %}', 'p1'],
    ['{% set n = namespace(sum=0) %}{% for x in a.list %}{% set n.sum = n.sum + 1 %}{% endfor %}{{ n.sum }}', '2'],
    [
      '{{ absent | default("d") }} {{ a.absent is defined }} {{ 1 if a.absent is not defined }} {{ a.none is none }}',
      'd False 1 True',
    ],
    ['{% if absent is defined and absent.x == 1 %}no{% elif "x" in a.list and not a.none %}ok{% endif %}', 'ok'],
    ['{{ "}} x" }} {% raw %}{{ $labels.a }}{% endraw %}{# {{ absent }} #} {{ 1e3 }}', '}} x {{ $labels.a }} 1000.0'],
    ['{{ a | to_json }} {{ ("k: [1]" | from_yaml).k[0] }}', '{"b":1,"list":["x","y"],"none":null} 1'],
    ['{{ a.list | to_yaml | trim | indent(4) }}', '- x\n- "y"'],
    [
      '{{ "é" | b64encode }} {{ "w6k=" | b64decode }} {{ "abc" | sha256(6) }} {{ "Ünï.a b" | slugify }}',
      'w6k= é ba7816 uni-a-b',
    ],
    ['{{ get_var("a.absent", "d") }} {{ get_var(["absent", "a.b"], 0) }} {{ merge_dict(a, {"b": 2}).b }}', 'd 1 2'],
    ['{% from "lib/macros.yaml" import twice %}{{ twice("a") }} {% include "lib/outer.j2" %}', 'aa [say "hi" <b>]'],
    ['{% include "lib/" ~ "inner.j2" %}{% include "absent" ignore missing %}', 'say "hi" <b>'],
    [
      '{{ load_template("lib/inner.j2") }} {{ load_base64("lib/bytes") }} {{ render("{{ a.b }}") }}',
      'say "hi" <b> AP8= 1',
    ],
    [
      'a {{- yes -}} b {{ a.none }} [{{ 1 if not yes }}] {{ 4 / 2 }} {{ ([a] | first).b + 1 }} {{ -1 }}',
      'aTrueb None [] 2.0 2 -1',
    ],
    ['{% macro m(x) %}<{{ x }}{{ caller() }}>{% endmacro %}{% call m(yes) %}{{ a.b }}{% endcall %}', '<True1>'],
    ['{{ load_sha256("a.yaml", 8) | length }}', '8'],
  ])('%s', async (template, value) => {
    const [rendered] = await valuesIn(withTemplate(template, files));
    expect(rendered.replace("'y'", '"y"')).toBe(value);
  });

  test.each([
    ['{{ absent }}', 'absent'],
    ['{{ a.absent | upper }}', 'a.absent'],
    ['{{ a["absent"] | b64encode }}', 'a["absent"]'],
    ['{{ "x" ~ absent }}', 'absent'],
    ['{% if a.absent == "prod" %}x{% endif %}', 'a.absent'],
    ['{% if not absent %}x{% endif %}', 'absent'],
    ['{% if absent in [1] %}x{% endif %}', 'absent'],
    ['{% set x = [absent] %}{{ x }}', 'absent'],
    ['{{ {"a": {"b": absent}} | to_json }}', 'absent'],
    ['{% for x in absent %}{% endfor %}', 'absent'],
    ['{{ a.list | join(absent) }}', 'absent'],
    ['{% if ([a] | first).absent == 1 %}x{% endif %}', '.absent'],
    ['{{ time.now() }}', 'time'],
  ])('%s names the undefined variable, its file and its line', async (template, name) => {
    await expect(load(withTemplate(template))).rejects.toThrow(`manifests/app/a.yaml:6: ${name} is undefined`);
  });

  test.each([
    ['{{ raise("no way") }}', {}, 'a.yaml:6: no way'],
    ['{% set x = raise("unused") %}', {}, 'a.yaml:6: unused'],
    ['{{ $labels.a }}', {}, /a.yaml:6: syntax error.*\.templateignore/],
    ['{% include "b.j2" %}', { 'b.j2': '\n{{ absent }}' }, 'manifests/b.j2:2: absent is undefined'],
    ['{% include "b.j2" %}', { 'b.j2': '\n{{ 1 | nothing }}' }, 'a.yaml:6: could not render include: error in "b.j2"'],
    ['{% include "absent.j2" %}', {}, /a.yaml:6: template not found/],
    ['{{ load_template("a.yaml") }}', {}, 'without end'],
    ['{{ update_dict(a, a) }}', {}, 'update_dict is unknown'],
    ['{% for e in a.list %}{{ get_var("e", 1) }}{% endfor %}', {}, 'get_var cannot see e'],
    ['{{ images.get_image("nginx") }}', {}, 'no entry for nginx'],
  ])('refuses %s', async (template, more, message) => {
    const loading = load(withTemplate(template, more));
    await expect(loading).rejects.toThrow(message);
    await expect(loading).rejects.toBeInstanceOf(InputError);
  });

  test('leaves alone what .templateignore lists, and any folder that has not asked for templates', async () => {
    const rule = '{{ $labels.a }} {{ a }}';
    expect(await valuesIn(withTemplate(rule, { '.templateignore': '# rules\r\napp/*.yaml\r\n' }))).toEqual([rule]);
    expect(await valuesIn(withTemplate(rule, { 'deployment.yaml': { deployments: [{ path: 'app' }] } }))).toEqual([
      rule,
    ]);
    expect(await valuesIn({ 'a.yaml': map('a', '{{ values.a }}') }, { values: { a: 1 } })).toEqual(['{{ values.a }}']);
  });
});

describe('.kluctl.yaml', () => {
  const files = {
    '.kluctl.yaml': {
      args: [{ name: 'env' }, { name: 'size', default: { cpu: 1, disk: 2 } }],
      targets: [
        {
          name: 'dev',
          args: { env: '{{ target.name }}', size: { cpu: 3 } },
          images: [{ image: 'a', resultImage: 'a:1' }],
        },
        { name: 'prod', images: [{ image: 'a', resultImage: 'a:2' }] },
      ],
    },
    'deployment.yaml': 'deployments:\n  - path: {{ "app" }}',
    'app/a.yaml': map(
      'a',
      '{{ target.name }} {{ args.env }} {{ args.size.cpu }} {{ args.size.disk }} {{ images.get_image("a") }}',
    ),
  };

  test("args come from their defaults, then the target, then the cluster's values", async () => {
    expect(await valuesIn(files, { apply: { target: 'dev' } })).toEqual(['dev dev 3 2 a:1']);
    const values = { env: 'live', size: { disk: 9 } };
    expect(await valuesIn(files, { apply: { target: 'prod' }, values })).toEqual(['prod live 1 9 a:2']);
  });

  test('values are variables too', async () => {
    expect(await valuesIn(withTemplate('{{ values.team }} {{ team }}'), { values: { team: 'a' } })).toEqual(['a a']);
  });

  test.each([
    [undefined, 'has the targets dev, prod; choose one with apply.target'],
    ['prud', 'no target "prud" (did you mean "prod"?)'],
    ['prod', 'the arg env has no value'],
  ])('the target %s is refused', async (target, message) => {
    await expect(load(files, { apply: target ? { target } : {} })).rejects.toThrow(message);
  });
});

describe('vars and when', () => {
  test('each source builds on those before it, and an item sees only its own', async () => {
    const files = {
      'deployment.yaml': {
        vars: [
          { values: { a: { x: 1, z: 1 } } },
          { file: 'vars/more.yaml' },
          { file: 'absent.yaml', ignoreMissing: true },
          { values: { a: { x: 9, w: 4 } }, noOverride: true },
          { values: { a: { x: 8 } }, when: 'a.x == 7' },
          { file: 'vars/list.yaml', targetPath: 'a.list' },
        ],
        deployments: [{ include: 'sub', vars: [{ values: { own: 'sub' } }] }, { path: 'app' }],
      },
      'vars/more.yaml': 'a: { z: {{ a.x + 1 }} }',
      'vars/list.yaml': '[5]',
      'sub/deployment.yaml': 'deployments: [{ path: {{ own }} }]',
      'sub/sub/a.yaml': map('a', '{{ a | to_json }}'),
      'app/b.yaml': map('b', '{{ own is defined }}'),
    };
    expect(await valuesIn(files)).toEqual(['{"list":[5],"w":4,"x":1,"z":2}', 'False']);
  });

  const conditional = (when) => ({
    'deployment.yaml': {
      deployments: [{ path: 'a' }, { path: 'b', when, deleteObjects: [{ kind: 'Pod', name: 'p' }] }],
    },
    'a/a.yaml': bare('a'),
    'b/b.yaml': bare('b'),
  });

  test('an item whose condition is false does nothing, and a filter may still name it', async () => {
    expect(await namesIn(conditional('env == "a"'), { values: { env: 'a' } })).toBe('a b');
    const { plan } = await load(conditional('env == "a"'), {
      values: { env: 'b' },
      apply: { includeTags: ['a', 'b'] },
    });
    expect([objectsOf(plan.items).length, plan.items[1].deletions, plan.excluded]).toEqual([1, [], []]);
  });

  test('a misspelt condition is an error, not a reason to prune', async () => {
    await expect(load(conditional('args.enviroment == "a"'))).rejects.toThrow(
      /^manifests\/deployment.yaml:4: when: args.enviroment is undefined$/,
    );
  });

  test("a kustomization is built from templated files, and another item's take that item's variables", async () => {
    const files = {
      'deployment.yaml': {
        overrideNamespace: 'shop',
        deployments: [
          { path: 'app', vars: [{ values: { who: 'app' } }] },
          { path: 'part', onlyRender: true, vars: [{ values: { who: 'part' } }] },
        ],
      },
      'app/kustomization.yaml': {
        namePrefix: '{{ who }}-',
        components: ['../part'],
        configMapGenerator: [{ name: 'made', files: ['v=.settings'], options: { disableNameSuffixHash: true } }],
      },
      'app/.settings': 'for {{ who }}',
      'part/kustomization.yaml': {
        apiVersion: 'kustomize.config.k8s.io/v1alpha1',
        kind: 'Component',
        resources: ['a.yaml'],
      },
      'part/a.yaml': map('a', '{{ who }}'),
    };
    expect(
      (await objectsIn(files)).map(({ metadata, data }) => `${metadata.namespace}/${metadata.name} ${data.v}`),
    ).toEqual(['shop/app-a part', 'shop/app-made for app']);
  });
});
