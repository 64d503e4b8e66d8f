/** The wire format: parses an AdmissionReview request, and builds the response. */
import * as z from 'zod/mini';
import { describeIssue, InputError } from '../core/errors.ts';
import { isRecord, printJson } from '../core/json.ts';
import type { AdmissionRequest } from '../hooks/admission.ts';
import type { AnyObject } from '../kube/objects.ts';
import { auditAnnotationsOf } from './audit-annotations.ts';
import type { HookFinding } from './findings.ts';

const text = z.string('expected text');
const expectedObject = 'expected an object';
// Objects pass by reference: a parsed copy could drop or reorder fields, and the patch is made against these.
const rawObject = z.nullish(z.custom<AnyObject>(isRecord, expectedObject));

const reviewSchema = z.object(
  {
    apiVersion: z.literal('admission.k8s.io/v1', 'expected admission.k8s.io/v1'),
    request: z.object(
      {
        uid: text,
        kind: z.object({ group: text, version: text, kind: text }, expectedObject),
        resource: z.object({ group: text, version: text, resource: text }, expectedObject),
        subResource: z.optional(text),
        namespace: z.optional(text),
        operation: z.enum(['CREATE', 'UPDATE', 'DELETE', 'CONNECT'], 'expected CREATE, UPDATE, DELETE or CONNECT'),
        dryRun: z.optional(z.boolean('expected true or false')),
        object: rawObject,
        oldObject: rawObject,
      },
      expectedObject,
    ),
  },
  expectedObject,
);

export function requestOf(body: unknown): AdmissionRequest {
  const { error } = reviewSchema.safeParse(body);
  if (error) throw new InputError(`not an AdmissionReview: ${error.issues.map(describeIssue).join('; ')}`);
  const { request } = body as { request: AdmissionRequest };
  const needed = request.operation === 'DELETE' ? 'oldObject' : 'object';
  if (!request[needed]) throw new InputError(`not an AdmissionReview: a ${request.operation} needs request.${needed}`);
  request.userInfo ??= {};
  return request;
}

const oneLine = (text: string): string => text.replace(/\p{Cc}+/gu, ' ');

export function describeFinding({ hook, message, field, url }: HookFinding): string {
  const details = [field && `at ${field}`, url && `see ${url}`].filter(Boolean).join(', ');
  return `${hook}: ${message}${details && ` (${oneLine(details)})`}`;
}

/** kubectl prints only the message. The causes are for programs, such as a form that marks the field. */
function statusOf(denials: HookFinding[]): object {
  const causes = denials
    .filter(({ field }) => field)
    .map(({ field, ...rest }) => ({ reason: 'FieldValueForbidden', field, message: describeFinding(rest) }));
  return {
    code: denials.every(({ failed }) => failed) ? 500 : 403,
    message: denials.map(describeFinding).join('; '),
    details: causes.length > 0 ? { causes } : undefined,
  };
}

export function responseTo({ uid }: AdmissionRequest, findings: HookFinding[], patch: object[] = []): object {
  const denials = findings.filter(({ verdict }) => verdict === 'deny');
  // The API server drops a warning that holds a control character.
  const warnings = findings
    .filter(({ verdict }) => verdict === 'warn')
    .map((finding) => oneLine(describeFinding(finding)));
  const allowed = denials.length === 0;
  const patches = allowed && patch.length > 0;
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: {
      uid,
      allowed,
      status: allowed ? undefined : statusOf(denials),
      warnings: warnings.length > 0 ? warnings : undefined,
      auditAnnotations: auditAnnotationsOf(findings),
      patchType: patches ? 'JSONPatch' : undefined,
      patch: patches ? Buffer.from(printJson(patch)).toString('base64') : undefined,
    },
  };
}
