/** `podless/policies`: ready-made validators, written on the public API alone. */
export { compareQuantities, isQuantity, parseQuantity, type Quantity } from '../kube/quantity.ts';
export { containersOf, type LocatedContainer, locatedContainers } from './containers.ts';
export { type ImageReference, imagesOf, type LocatedImage, parseImage } from './images.ts';
export { type PodSecurityHooks, type PodSecurityOptions, podSecurity } from './pod-security.ts';
