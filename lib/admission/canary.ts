/** Starts the last part of a canary's URL, where a webhook's has hook names, none of which starts so. */
export const canaryPrefix = '-canary-';

/** Every webhook function answers a canary the same way: it allows, and sends back the mark as a warning. */
export function canaryAnswer(body: unknown, mark: string): object {
  const uid = (body as { request?: { uid?: unknown } } | null)?.request?.uid;
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid, allowed: true, warnings: [mark] },
  };
}
