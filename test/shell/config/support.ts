import { loadProject } from '../../../lib/project/load.ts';
import { writeProject } from '../../support/project.ts';
import { executable, rule } from '../support.ts';

export const load = (files) => loadProject(writeProject(files));
export const loadOne = (config, more = {}) => load({ 'hooks/a.sh': executable(config), ...more });
export const namesOf = ({ hooks }) => hooks.map(({ name }) => name);
export const startup = executable({ onStartup: 1 });
export const validating = (more = {}) => ({ name: 'a.example.com', rules: [rule('configmaps')], ...more });
export const converting = (more = {}) => ({
  name: 'up',
  crdName: 'things.example.com',
  conversions: [{ fromVersion: 'v1', toVersion: 'v2' }],
  ...more,
});
