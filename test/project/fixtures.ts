import { crd } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';

export const imports = `import { convert, mutate, validate } from 'podless'; import { ConfigMap, Pod } from 'podless/kinds';
const at = (version) => ({ apiVersion: 'example.com/' + version, kind: 'Widget' }); const same = (w) => w; const allow = () => {};\n`;
export const withHooks = (code, files = {}) => writeProject({ 'hooks/a.ts': imports + code, ...files });
export const widgets = { 'crds/w.yaml': crd('Widget', { versions: ['v1', 'v2', 'v3'] }) };
export const twoSteps = `export const a = convert(at('v1'), at('v2'), { up: same, down: same });
  export const b = convert(at('v2'), at('v3'), { up: same });`;
