import { expect, test } from 'vitest';
import { readService } from '../../lib/project/service-file.ts';
import { writeProject } from '../support/project.ts';

test("dev takes serverless.yml's functions and literal environment", () => {
  const service = readService(
    writeProject({
      'serverless.yml': `provider: { environment: { A: 1, B: !Ref Queue, C: "\${env:C}", D: !Join ['', [a]] } }
functions: { policy: { handler: podless/functions/validate, environment: { E: e } }, other: { handler: mine.handler } }`,
    }),
  );
  expect(service.functions).toEqual(['validate', 'reconcile']);
  expect(service.env('validate')).toEqual({ A: '1', E: 'e' });
});
