import { describe, expect, it } from 'vitest';
import { packageService } from '../../../lib/aws/plugin/package.ts';
import { writeProject } from '../../support/project.ts';
import { serviceOf, teamHook } from '../service.ts';

const prod = { eks: { name: 'prod', region: 'eu-west-1' } };

describe('refuses', () => {
  const attempt = (edit, files = {}) =>
    packageService(serviceOf(writeProject({ 'hooks/team.ts': teamHook(), ...files }), edit));

  it.each([
    [({ functions }) => delete functions.validate, 'which runs hasTeam of hooks/team.ts'],
    [({ functions }) => delete functions.reconcile, 'handler: podless/functions/reconcile'],
    [({ functions }) => Object.assign(functions.audit, { handler: 'podless/functions/audti' }), 'did you mean "audit"'],
    [({ functions }) => Object.assign(functions, { again: functions.page }), 'page has the same handler'],
    [
      ({ functions }) => Object.assign(functions.validate, { events: [{ httpApi: 'POST /validate' }] }),
      'POST /validate/{proxy+}',
    ],
    [
      ({ functions }) =>
        Object.assign(functions.status, { events: [{ schedule: { method: 'scheduler', rate: 'rate(1 hour)' } }] }),
      'give the schedule a roleArn',
    ],
    [({ functions }) => delete functions.status.events, 'functions.status: needs a schedule'],
    [({ functions }) => Object.assign(functions.page, { runtime: 'nodejs22.x' }), 'needs nodejs24.x'],
    [
      ({ functions }) => [functions.page, functions.reconcile].map((one) => Object.assign(one, { role: 'Shared' })),
      'the same role',
    ],
  ])('a serverless.yml that cannot work (%#)', async (edit, message) => {
    await expect(attempt(edit)).rejects.toThrow(message);
  });

  it.each([
    [{ a: { values: { x: 1 } } }, 'clusters.a: needs one of eks and kubeconfigPrefix'],
    [{ a: { kubeconfigPrefix: '/aws/lab' } }, 'SSM keeps paths'],
    [{ a: prod, b: prod }, 'clusters.b: is the same cluster as a'],
    [{ a: { eks: { name: 'x', region: 'eu-west-1', account: '210987654321' } } }, 'add endpoint and ca'],
    [{ a: { eks: { name: '../x', region: 'evil.example/' } } }, /cluster's name[\s\S]*expected a region/],
  ])('clusters that are ambiguous (%#)', async (clusters, message) => {
    await expect(attempt(undefined, { 'podless.yaml': { name: 'shop', clusters } })).rejects.toThrow(message);
  });
});
