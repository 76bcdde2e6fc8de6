// Package client is a typed client for the yuba.dev/v1alpha1 API, in the style of client-go.
//
//	yuba, err := client.NewForConfig(config)
//	stack, err := yuba.Stacks("infra").Get(ctx, "network", metav1.GetOptions{})
package client

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/api/v1alpha1"
)

// Each has Get, List, Watch, Create, Update, UpdateStatus, Patch, Delete and DeleteCollection.
type (
	Stacks    = *gentype.ClientWithList[*v1alpha1.Stack, *v1alpha1.StackList]
	Runs      = *gentype.ClientWithList[*v1alpha1.Run, *v1alpha1.RunList]
	Projects  = *gentype.ClientWithList[*v1alpha1.Project, *v1alpha1.ProjectList]
	Changes   = *gentype.ClientWithList[*v1alpha1.ProjectChange, *v1alpha1.ProjectChangeList]
	PlanTexts = *gentype.ClientWithList[*v1alpha1.PlanText, *v1alpha1.PlanTextList]
)

// Client reaches yuba's resources. The namespace "" lists and watches all namespaces.
type Client struct {
	rest       rest.Interface
	parameters runtime.ParameterCodec
}

// NewForConfig makes a client for a cluster.
func NewForConfig(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath = &v1alpha1.GroupVersion, "/apis"
	config.ContentType = runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	restClient, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{restClient, runtime.NewParameterCodec(scheme)}, nil
}

// Stacks reaches the Stacks of a namespace.
func (c *Client) Stacks(namespace string) Stacks {
	return gentype.NewClientWithList("stacks", c.rest, c.parameters, namespace, empty[v1alpha1.Stack], empty[v1alpha1.StackList])
}

// Runs reaches the Runs of a namespace.
func (c *Client) Runs(namespace string) Runs {
	return gentype.NewClientWithList("runs", c.rest, c.parameters, namespace, empty[v1alpha1.Run], empty[v1alpha1.RunList])
}

// Projects reaches the Projects of a namespace.
func (c *Client) Projects(namespace string) Projects {
	return gentype.NewClientWithList("projects", c.rest, c.parameters, namespace, empty[v1alpha1.Project], empty[v1alpha1.ProjectList])
}

// Changes reaches the Changes of a namespace.
func (c *Client) Changes(namespace string) Changes {
	return gentype.NewClientWithList("changes", c.rest, c.parameters, namespace, empty[v1alpha1.ProjectChange], empty[v1alpha1.ProjectChangeList])
}

// PlanTexts reaches the PlanTexts of a namespace.
func (c *Client) PlanTexts(namespace string) PlanTexts {
	return gentype.NewClientWithList("plantexts", c.rest, c.parameters, namespace, empty[v1alpha1.PlanText], empty[v1alpha1.PlanTextList])
}

func empty[T any]() *T { return new(T) }
