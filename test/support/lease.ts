import { ignoring } from '../../lib/kube/errors.ts';
import { Lease } from '../../lib/kube/kinds.ts';

/** In place of waiting for the Lease of a killed run to expire: dates back the API server's record of its renewal. */
export function expireLease(client, target) {
  const dateBack = ({ metadata }) => {
    for (const entry of metadata.managedFields) entry.time = '2000-01-01T00:00:00Z';
    // The API server ignores a write that changes only these times.
    metadata.annotations = { ...metadata.annotations, 'example.com/expired': metadata.resourceVersion };
  };
  return client.update(Lease, target, dateBack).catch(ignoring(404));
}
