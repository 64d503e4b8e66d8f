import { afterAll, describe, expect, it } from 'vitest';
import { loadStack } from '../../../lib/aws/plugin/stack.ts';
import { writeProject } from '../../support/project.ts';
import { startAws } from '../aws.ts';
import { serverless, serviceFile, serviceOf } from '../service.ts';

const aws = await startAws();
afterAll(aws.stop);

const { 'serverless.yml': service, ...plugin } = serviceFile();
const settings = { name: 'shop', clusters: { prod: { eks: { name: 'prod', region: 'eu-west-1' } } } };
const projectWith = (files) => writeProject({ 'podless.yaml': settings, ...plugin, ...files });
const withRegion = (region) => ({ ...service, provider: { ...service.provider, region } });
const fromFile = { ...service, provider: '${file(./provider.yml)}' };
const asCode = (start, config) => `${start} ${JSON.stringify(config)};`;
const refusal = 'no region was given: pass --region eu-west-1';

describe('for a cluster in eu-west-1, Serverless', () => {
  it.each([
    ['refuses to package with no region', { 'serverless.yml': service }, []],
    [
      'refuses a serverless.ts with no region',
      { 'serverless.ts': asCode('export default', { ...service, custom: { in: '${aws:region}' } }) },
      [],
    ],
    [
      'refuses the file that --config names',
      { 'serverless.yml': withRegion('us-east-1'), 'other.yml': service },
      ['--config', 'other.yml'],
    ],
  ])('%s', async (_, files, flags) => {
    const { code, output } = await serverless(projectWith(files), ['package', ...flags], aws.env);
    expect([code, output]).toEqual([1, expect.stringContaining(refusal)]);
  });

  it.each([
    ['the flag', { 'serverless.yml': service }, ['--region', 'us-east-1']],
    ['serverless.ts', { 'serverless.ts': asCode('export default', withRegion('us-east-1')) }, []],
    ['a fallback', { 'serverless.yml': withRegion("${opt:region, 'us-east-1'}") }, []],
    ['provider.yml', { 'serverless.yml': fromFile, 'provider.yml': withRegion('us-east-1').provider }, []],
  ])('takes us-east-1 from %s', async (_, files, flags) => {
    const { code, output } = await serverless(projectWith(files), ['deployer-policy', ...flags], aws.env);
    expect([code, output]).toEqual([0, expect.stringContaining(':cloudformation:us-east-1:')]);
  });
});

describe("with the file's name as Serverless 4 gives it", () => {
  const load = (files) =>
    loadStack({ ...serviceOf(projectWith(files)), configFile: 'serverless', hasRegionFlag: false });

  it.each([
    { 'serverless.yml': withRegion('${self:custom.region}') },
    { 'serverless.yaml': withRegion('${file(./place.yml):name}') },
    { 'serverless.json': JSON.stringify(withRegion('us-east-1')) },
    { 'serverless.js': 'const region = "us-east-1"; module.exports = { provider: { region } };' },
  ])('a region is accepted (%#)', async (files) => {
    expect((await load(files)).warnings).toEqual([]);
  });

  it.each([
    { 'serverless.yml': fromFile },
    { 'serverless.ts': "import provider from './provider'; export default { provider };" },
  ])('one that may be in another file is warned of (%#)', async (files) => {
    expect((await load(files)).warnings).toEqual([expect.stringContaining('If so, pass --region eu-west-1')]);
  });

  it('none is refused', async () => {
    await expect(load({ 'serverless.yml': service, 'serverless/notes.txt': 'region' })).rejects.toThrow(refusal);
  });
});
