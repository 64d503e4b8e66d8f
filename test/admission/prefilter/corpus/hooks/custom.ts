import { deny, mutate, validate } from 'podless';

const Certificate = { apiVersion: 'cert-manager.io/v1', kind: 'Certificate' };
const Application = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' };

export const knownIssuers = validate(Certificate, ({ object, values }) => {
  const { issuerRef, dnsNames = [] } = object.spec;
  const problems = [];
  if (!Object.values(values.issuers).includes(issuerRef?.name)) problems.push(deny('the issuer is unknown'));
  if (dnsNames.length === 0 || dnsNames.length > 10) problems.push(deny('list 1 to 10 DNS names'));
  return problems;
});

export const ownRepositories = validate(Application, ({ object: { spec } }) => {
  if (spec.project === 'default') return deny('the default project may deploy anything; choose another');
  const sources = Array.isArray(spec.sources) ? spec.sources : [spec.source];
  const foreign = sources.find((source) => !source?.repoURL?.startsWith('https://github.com/acme/'));
  if (foreign) return deny(`${foreign.repoURL} is not one of our repositories`);
});

export const rotateKeys = mutate(Certificate, ({ object }) => {
  object.spec.privateKey ??= {};
  object.spec.privateKey.rotationPolicy ??= 'Always';
});
