package operator

import "github.com/yuba/yuba/api/v1alpha1"

// previewProject is a Project as the plans of its pull requests see it: without the identity of its own pods.
func previewProject(project *v1alpha1.Project) *v1alpha1.Project {
	preview := project.DeepCopy()
	preview.Spec.Template.PodTemplate = nil
	return preview
}
