/** Starts the last segment of a canary's URL. A webhook's URL has hook names there, and none can start with `-`. */
export const canaryPrefix = '-canary-';

/** Allows a canary request, and echoes its URL segment as a warning so that the caller can tell that it arrived. */
export function canaryAnswer(body: unknown, segment: string): object {
  const uid = (body as { request?: { uid?: unknown } } | null)?.request?.uid;
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid, allowed: true, warnings: [segment] },
  };
}
