/** `podless/policies`: ready-made validators, written on the public API alone. */
export { compareQuantities, isQuantity, parseQuantity, type Quantity } from '../kube/quantity.ts';
export { type AllowedRegistriesOptions, allowedRegistries } from './allowed-registries.ts';
export { type AllowedServiceTypesOptions, allowedServiceTypes } from './allowed-service-types.ts';
export { containersOf, type LocatedContainer, locatedContainers } from './containers.ts';
export { type ImageReference, imagesOf, type LocatedImage, parseImage } from './images.ts';
export type { PolicyOptions } from './options.ts';
export { type PinnedImagesOptions, pinnedImages } from './pinned-images.ts';
export { type PodSecurityHooks, type PodSecurityOptions, podSecurity } from './pod-security.ts';
export { type NoClusterAdminOptions, noClusterAdmin, noWildcardRbac } from './rbac.ts';
export { type RequiredLabelsOptions, requiredLabels } from './required-labels.ts';
export { type RequiredProbesOptions, requiredProbes } from './required-probes.ts';
export { type RequiredResourcesOptions, requiredResources } from './required-resources.ts';
export { type UniqueIngressHostsOptions, uniqueIngressHosts } from './unique-ingress-hosts.ts';
